#pragma once

#include "limiter/limiter_run.hpp"
#include "metrics/timing_recorders.hpp"

namespace sluice::detail {

// The tasks of a limiter that have begun and not ended, and the record of those that have. It has no lock.
class active_tasks {
public:
    using list = boost::intrusive::list<limiter_run, boost::intrusive::base_hook<plain_hook>>;

    // With a clock, it records timings.
    explicit active_tasks(const time_source* timekeeper)
        : timings_(timekeeper ? std::make_unique<timed>(*timekeeper) : nullptr) {}

    const list& runs() const noexcept { return runs_; }
    std::uint64_t completed() const noexcept { return completed_; }
    std::uint64_t failed() const noexcept { return failed_; }
    void add_timings_to(task_timings& total) const { timings_->recorders.add_to(total); }

    void add(limiter_run& run, closure& work, slot held) noexcept {
        run.about = {.task = job_in(work), .held = held, .since = {}};
        if (timings_) {
            run.about.since = timings_->timekeeper.now();
            timings_->recorders.queue_wait.record(between(stamp_of(work), run.about.since));
        }
        runs_.push_back(run);
    }

    void replace(limiter_run& run, limiter_run& successor) noexcept {
        successor.about = run.about;
        runs_.insert(runs_.erase(runs_.iterator_to(run)), successor);
        successor.progress = std::exchange(run.progress, limiter_run::stage::over);
    }

    // The task counts as completed, unless it was skipped.
    void remove(limiter_run& run) noexcept {
        runs_.erase(runs_.iterator_to(run));
        if (run.skipped_for)
            return;
        ++completed_;
        failed_ += run.failed;
        if (timings_)
            timings_->recorders.run_time.record(between(run.about.since, timings_->timekeeper.now()));
    }

private:
    struct timed {
        explicit timed(const time_source& source) noexcept : timekeeper(source) {}

        const time_source& timekeeper;
        timing_recorders recorders;
    };

    list runs_;
    std::uint64_t completed_ = 0;
    std::uint64_t failed_ = 0;
    const std::unique_ptr<timed> timings_;
};

} // namespace sluice::detail
