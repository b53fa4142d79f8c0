#pragma once

#include "admission/task_backend.hpp"

namespace sluice::detail {

// Drives a service's lifecycle: it asks the backend what remains, tells it each new state, and announces the end.
class shutdown_control {
public:
    // `on_terminated` must not throw.
    shutdown_control(task_backend& backend, std::function<void()> on_terminated);
    ~shutdown_control();

    run_state state() const noexcept { return state_.load(); }
    bool is_shutdown() const noexcept { return state() != run_state::running; }

    // The caller of each of these keeps the service alive, since whoever awaits termination may destroy it at once.
    void request(run_state to) noexcept;
    void hold() noexcept;
    void let_go() noexcept;
    // To be called after anything that lifecycle::remaining covers has ended.
    void reconsider() noexcept {
        if (is_shutdown())
            advance(std::unique_lock(mutex_), false);
    }

    // These jobs end when the service is shut down, and when it has terminated.
    const job_ptr& shutdown_event() const noexcept { return shutdown_event_; }
    const job_ptr& termination_event() const noexcept { return termination_event_; }

private:
    void advance(std::unique_lock<mutex> lock, bool has_changed) noexcept;
    void terminate() noexcept;

    task_backend& backend_;
    const std::function<void()> on_terminated_;
    const job_ptr shutdown_event_{new job};
    const job_ptr termination_event_{new job};
    atomic<run_state> state_{run_state::running}; // a copy for those who take no lock
    mutex mutex_;                                 // guards `lifecycle_`
    lifecycle lifecycle_;
};

} // namespace sluice::detail
