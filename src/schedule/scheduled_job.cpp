#include "schedule/schedule_core.hpp"

namespace sluice::detail {

void add_job(schedule_core& core, scheduled_job& j, start_time first, rhythm beat) {
    if (beat.counts != rhythm::kind::once && beat.counts != rhythm::kind::by_cron)
        above_zero(beat.period, "the period or delay of a periodic task");
    j.beat = beat;
    core.add(j, first);
}

std::chrono::nanoseconds scheduled_job::time_left() const noexcept {
    return schedule->time_left(*this);
}

// A job that was handed back may have been offered to a queue, where it is like any other.
time_point scheduled_job::runnable_at() noexcept {
    if (task_frame::holds(*this))
        return never;
    return std::min(job::runnable_at(), schedule->runnable_at(*this));
}

void scheduled_job::run_for_waiter() noexcept {
    if (is_at(task_frame::current_runner()))
        job::run_for_waiter();
    else
        schedule->run_for_waiter(*this);
}

bool scheduled_job::needs_this_thread() noexcept {
    return job::needs_this_thread() || (is_coroutine() && schedule->is_only_thread());
}

bool scheduled_job::repeats(const std::exception_ptr& error, bool is_reported) noexcept {
    return schedule->repeat(*this, error, is_reported);
}

void scheduled_job::wake() noexcept {
    const job_ptr schedules_reference(this, false);
    schedule->on_finished(*this);
}

} // namespace sluice::detail
