#include "task/help.hpp"

#include "core/thread.hpp"
#include "task/job_details.hpp"

#include <algorithm>

namespace sluice::detail {

help_result help_with(job& j, const std::stop_token& stop) {
    if (const auto owner = j.owner(); owner && !j.reached(milestone::decided) && owner->needs_this_thread(j))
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

task_runner::blocked_worker::blocked_worker(task_runner* pool, const job& awaited) : pool_(pool), awaited_(awaited) {
    if (pool_) {
        std::unique_lock lock(pool_->mutex_);
        pool_->blocked_.push_back(*this);
        // A worker whose job has settled is as good as awake, even if it has yet to leave the list.
        const auto stuck = std::count_if(pool_->blocked_.begin(), pool_->blocked_.end(), [](const blocked_worker& w) {
            return !w.awaited_.reached(milestone::decided);
        });
        lock.unlock();
        if (std::cmp_less(stuck, pool_->worker_count()) || pool_->add_worker())
            return;
    }
    leave();
    throw_error(errc::would_deadlock, "every worker waits for a queued task, and has too little stack to run it");
}

void task_runner::blocked_worker::leave() noexcept {
    if (pool_) {
        const std::lock_guard lock(pool_->mutex_);
        pool_->blocked_.erase(pool_->blocked_.iterator_to(*this));
    }
}

} // namespace sluice::detail
