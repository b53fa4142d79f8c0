#include "task/context.hpp"

#include <sluice/detail/interruptible_wait.hpp>

namespace sluice {

std::stop_token detail::current_stop_token() {
    job_frame* frame = here().frame;
    while (frame && !frame->is_task_)
        frame = frame->outer_;
    const std::stop_source* pool = here().context ? here().context->stop : nullptr;
    if (!frame || !frame->job_)
        return pool ? pool->get_token() : std::stop_token();
    if (pool && !frame->link_)
        frame->link_.emplace(pool->get_token(), job_frame::forward_stop{frame->job_});
    return frame->job_->stop_token();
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
