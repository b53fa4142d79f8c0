#include "task/task_frame.hpp"

#include <sluice/detail/interruptible_wait.hpp>

namespace sluice {

std::stop_token detail::task_frame::current_stop_token() {
    task_frame* const frame = innermost ? innermost->task_ : nullptr;
    const std::stop_token none;
    const std::stop_token& pool = frame && frame->context_ ? frame->context_->stop : none;
    if (!frame || !frame->job_)
        return pool;
    if (!frame->from_pool_) {
        frame->from_pool_.emplace(pool, stop_job{frame->job_});
        const task_frame* waiter = frame->outer_;
        while (waiter && !waiter->job_)
            waiter = waiter->outer_;
        if (waiter && waiter->job_ == frame->job_ && waiter->waiter_stop_)
            frame->from_waiter_.emplace(*waiter->waiter_stop_, stop_job{frame->job_, true});
    }
    return frame->job_->stop_token();
}

std::stop_token detail::current_stop_token() {
    return task_frame::current_stop_token();
}

void detail::throw_stop_requested() {
    throw_error(errc::cancelled, "the waiting task was asked to stop");
}

std::stop_token this_task::get_stop_token() {
    return detail::current_stop_token();
}

bool this_task::sleep_for(duration d) {
    const std::stop_token stop = get_stop_token();
    std::mutex mutex;
    std::unique_lock lock(mutex);
    if (d.count() > 0)
        std::condition_variable_any().wait_until(lock, stop, detail::waitable(detail::deadline_after(d)),
                                                 [] { return false; });
    return !stop.stop_requested();
}

} // namespace sluice
