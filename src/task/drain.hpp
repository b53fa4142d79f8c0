#pragma once

#include "time/alarm.hpp"

#include <sluice/detail/job.hpp>
#include <sluice/drain_report.hpp>

namespace sluice::detail {

// What a drain needs of a service, a limiter or a scheduler. The caller of each function keeps it alive.
class drain_subject {
public:
    virtual const std::string& name() const noexcept = 0;
    virtual void report(std::exception_ptr error) const noexcept = 0;
    virtual std::shared_ptr<alarm_clock> timekeeper() const = 0;
    // A job that finishes once no work is left. If it throws, nothing has changed.
    virtual job_ptr termination_event() = 0;
    virtual bool has_terminated() const noexcept = 0;
    virtual std::vector<std::string> running_labels() const = 0;

    // Refuses new work. Returns how many tasks it has dropped for that.
    virtual std::size_t begin_drain(duration grace) noexcept = 0;
    // Drops what has not begun, asks the rest to stop, and adds both to `report`.
    virtual void cut_off(drain_report& report) = 0;

protected:
    ~drain_subject() = default;
};

// Returns a job that ends with a drain_report.
job_ptr start_drain(const std::shared_ptr<drain_subject>& subject, duration grace);

} // namespace sluice::detail
