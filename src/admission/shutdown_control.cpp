#include "admission/shutdown_control.hpp"

#include "task/task_frame.hpp"

namespace sluice::detail {

shutdown_control::shutdown_control(task_backend& backend, std::function<void()> on_terminated)
    : backend_(backend), on_terminated_(std::move(on_terminated)) {}

shutdown_control::~shutdown_control() = default;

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

// The backend learns each state before it is asked what remains. So once it has seen `shutdown`, no task is accepted
// behind its answer, and once it has seen `stop`, no worker starts behind it.
void shutdown_control::advance(std::unique_lock<mutex> lock, bool has_changed) noexcept {
    if (!has_changed && lifecycle_.may_step())
        has_changed = lifecycle_.step(backend_.remaining());
    if (!has_changed)
        return;
    do {
        state_.store(lifecycle_.state());
        backend_.enter_state(lifecycle_.state());
    } while (lifecycle_.step(backend_.remaining()));
    const bool terminates = lifecycle_.state() == run_state::tidying;
    lock.unlock();

    backend_.on_state_entered();
    signal(*shutdown_event_);
    if (terminates)
        terminate();
}

void shutdown_control::terminate() noexcept {
    const job_ptr event = termination_event_;
    {
        const task_frame terminating(*event); // so that a wait for the termination from in here is refused
        if (on_terminated_)
            on_terminated_();
    }
    {
        const std::lock_guard lock(mutex_);
        lifecycle_.finish_tidying();
        state_.store(lifecycle_.state());
    }
    signal(*event);
}

} // namespace sluice::detail
