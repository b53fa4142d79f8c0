#include "task/task_frame.hpp"

#include "core/thread.hpp"
#include "task/job_details.hpp"

#include <algorithm>

namespace sluice::detail {

bool job::needs_this_thread() noexcept {
    const auto owner = settings.owner();
    return owner && owner->needs_this_thread(*this);
}

help_result help_with(job& j, const std::stop_token& stop) {
    if (!j.reached(milestone::decided) && j.needs_this_thread())
        throw_error(errc::would_deadlock, "the only thread that could run a task waits for it");
    const time_point at = j.is_coroutine() ? never : j.runnable_at();
    if (at != time_point::min())
        return {.retry_at = at};

    const task_runner* const pool = task_frame::current_runner();
    const stack_state stack = current_stack_state();
    // Nothing says how much of a foreign stack is left, so it is risked only where blocking would surely hang.
    if (stack == stack_state::deep || (stack == stack_state::foreign && pool && !pool->is_single_threaded()))
        return {.lacks_stack = true};
    {
        const task_frame waiting(j, &stop);
        j.run_for_waiter();
    }
    return {.ran = true};
}

task_runner::blocked_worker::blocked_worker(task_runner* pool, const job& awaited, cause why)
    : pool_(pool), awaited_(awaited), cause_(why), frame_(task_frame::current()) {
    if (pool_) {
        const std::size_t workers = pool_->worker_count();
        std::unique_lock lock(pool_->mutex_);
        auto& all = pool_->blocked_;
        all.push_back(*this);
        const auto lacks_stack = [](const blocked_worker& w) { return w.cause_ == cause::lacks_stack && w.is_stuck(); };
        const bool is_deadlock =
            all.size() >= workers && std::any_of(all.begin(), all.end(), lacks_stack) &&
            std::cmp_greater_equal(std::count_if(all.begin(), all.end(), std::mem_fn(&blocked_worker::is_stuck)),
                                   workers);
        lock.unlock();
        if (!is_deadlock || pool_->worker_count() > workers || pool_->add_worker())
            return;
    }
    leave();
    throw_error(errc::would_deadlock, "every worker waits for a queued task, and has too little stack to run it");
}

// A worker whose job has settled is as good as awake, even if it has yet to leave the list.
bool task_runner::blocked_worker::is_stuck() const noexcept {
    const auto runs_it = [this](const blocked_worker& w) { return w.frame_->is_inside(awaited_); };
    return !awaited_.reached(milestone::decided) &&
           (cause_ == cause::lacks_stack || std::any_of(pool_->blocked_.begin(), pool_->blocked_.end(), runs_it));
}

void task_runner::blocked_worker::leave() noexcept {
    if (pool_) {
        const std::lock_guard lock(pool_->mutex_);
        pool_->blocked_.erase(pool_->blocked_.iterator_to(*this));
    }
}

} // namespace sluice::detail
