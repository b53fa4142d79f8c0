#pragma once

#include "admission/shedder.hpp"
#include "admission/timeout_rule.hpp"
#include "task/run.hpp"

#include <map>

namespace sluice::detail {

// Drops the queued tasks of a service that overload has made not worth starting: by shedding, and by a timeout_rule.
//
// A task that waited only for its own key says nothing of the service's load. Those of each key have their own rule,
// from their first time-out until they are calm again.
class overload_guard final : public overload_control {
public:
    // Throws std::invalid_argument for bad settings.
    overload_guard(const std::optional<sluice::shedding>& settings, task_backend& backend,
                   const std::shared_ptr<alarm_clock>& timekeeper)
        : clock_(*timekeeper),
          shedder_(settings ? std::make_unique<shedder>(*settings, backend, timekeeper) : nullptr) {}

    // Null if the service does not shed. If it does, each of its tasks needs a job with details.
    shedder* shedding() const noexcept { return shedder_.get(); }

    // A task has left the queue, or has been refused.
    void on_left(job& j) noexcept {
        if (shedder_)
            shedder_->remove(j);
    }

private:
    bool may_start(job& j) noexcept override;
    void has_run(const job& j, bool timed_out) noexcept override;

    struct timeout_rules {
        timeout_rule all;
        std::map<std::optional<std::string>, timeout_rule> by_key;
        std::size_t sweep_at = 0; // the size at which the calm ones are next removed from that
    };

    // It needs the lock. It returns null if there is no memory, or if the task's key has none and `adds` is false.
    timeout_rule* rule_for(const job_details& task, time_point now, bool adds) noexcept;

    const time_source& clock_;
    const std::unique_ptr<shedder> shedder_;
    std::unique_ptr<timeout_rules>
        timeouts_;   // made for the first task with a timeout, so that an idle limiter is small
    spin_lock lock_; // guards `timeouts_`
};

} // namespace sluice::detail
