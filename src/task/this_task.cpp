#include "task/task_frame.hpp"

#include <sluice/detail/interruptible_wait.hpp>

namespace sluice {

// Passes stop requests on to the frame's job: those to its pool, and to the task that is running it while it waits.
struct detail::task_frame::stop_links : recycled {
    stop_links(job& j, const std::stop_token& pool, const std::stop_token& waiter) noexcept
        : from_pool(pool, stop_job{&j}), from_waiter(waiter, stop_job{&j, true}) {}

    std::stop_callback<stop_job> from_pool;
    std::stop_callback<stop_job> from_waiter;
};

void detail::task_frame::drop_links() noexcept {
    delete links_;
}

std::stop_token detail::task_frame::current_stop_token() {
    task_frame* const frame = innermost ? innermost->task_ : nullptr;
    const task_context* const context = frame ? frame->context_ : nullptr;
    const std::stop_token none;
    const std::stop_token& pool = context ? context->stop : none;
    if (!frame || !frame->job_)
        return pool;
    if (context && context->token_user)
        context->token_user->on_token_wanted();
    if (!frame->links_) {
        const task_frame* waiter = frame->outer_;
        while (waiter && !waiter->job_)
            waiter = waiter->outer_;
        const bool is_helped = waiter && waiter->job_ == frame->job_ && waiter->waiter_stop_;
        if (is_helped || pool.stop_possible())
            frame->links_ = new stop_links(*frame->job_, pool, is_helped ? *waiter->waiter_stop_ : none);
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
