#include "admission/shutdown_control.hpp"

#include "task/task_frame.hpp"

namespace sluice::detail {

job_ptr shutdown_control::shutdown_event() {
    const std::lock_guard lock(mutex_);
    if (!shutdown_event_) {
        shutdown_event_ = new job;
        if (is_shutdown()) // it has no waiters yet
            signal(*shutdown_event_);
    }
    return shutdown_event_;
}

void shutdown_control::request(run_state to) noexcept {
    std::unique_lock lock(mutex_);
    const bool has_changed = lifecycle_.request(to);
    advance(std::move(lock), has_changed);
}

void shutdown_control::hold() noexcept {
    const std::lock_guard lock(mutex_);
    lifecycle_.hold();
}

void shutdown_control::let_go() noexcept {
    std::unique_lock lock(mutex_);
    lifecycle_.let_go();
    advance(std::move(lock), false);
}

// The service learns each state before it is asked what remains. So once it has seen `shutdown`, no task is accepted
// behind its answer, and once it has seen `stop`, no worker starts behind it.
void shutdown_control::advance(std::unique_lock<mutex> lock, bool has_changed) noexcept {
    if (!has_changed && lifecycle_.may_step())
        has_changed = lifecycle_.step(steps.remaining());
    if (!has_changed)
        return;
    do {
        state_.store(lifecycle_.state());
        steps.enter_state(lifecycle_.state());
    } while (lifecycle_.step(steps.remaining()));
    const bool terminates = lifecycle_.state() == run_state::tidying;
    const job_ptr event = shutdown_event_;
    lock.unlock();
    steps.on_state_entered();
    if (event)
        signal(*event);
    if (terminates)
        terminate();
}

void shutdown_control::terminate() noexcept {
    const job_ptr event = termination_event_;
    {
        const task_frame terminating(*event); // so that a wait for the termination from in here is refused
        steps.on_terminated();
    }
    {
        const std::lock_guard lock(mutex_);
        lifecycle_.finish_tidying();
        state_.store(lifecycle_.state());
    }
    signal(*event);
}

} // namespace sluice::detail
