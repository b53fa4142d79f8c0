#pragma once

#include "admission/lifecycle.hpp"

#include <sluice/detail/job.hpp>

#include <vector>

namespace sluice::detail {

// The steps of a shutdown that differ between kinds of service.
class shutdown_steps {
public:
    // These two are called under the shutdown_control's lock, so they must run no user code.
    virtual lifecycle::remaining remaining() noexcept = 0;
    virtual void enter_state(run_state state) noexcept = 0;
    // Called after that lock has been released.
    virtual void on_state_entered() noexcept = 0;
    virtual void on_terminated() noexcept {}

    virtual void before_shutdown() noexcept {}
    // A drain has shut the service down.
    virtual void on_drain(duration /*grace*/) noexcept {}
    // The clients that a stop would leave unserved, although they have no task yet.
    virtual std::size_t unaccepted() const noexcept { return 0; }
    // Puts any scheduled tasks in `out`, which is empty, and makes room there for all that the task_store holds.
    virtual void begin_hand_back(std::vector<task>& out) = 0;
    virtual void stop_running_tasks() noexcept = 0;

protected:
    ~shutdown_steps() = default;
};

// Drives a service's lifecycle: it asks the service what remains, tells it each new state, and announces the end.
class shutdown_control {
public:
    explicit shutdown_control(shutdown_steps& service) : steps(service) {}

    shutdown_steps& steps;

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
    job_ptr shutdown_event();
    const job_ptr& termination_event() const noexcept { return termination_event_; }

private:
    void advance(std::unique_lock<mutex> lock, bool has_changed) noexcept;
    void terminate() noexcept;

    const job_ptr termination_event_{new job};
    atomic<run_state> state_{run_state::running}; // a copy for those who take no lock
    mutex mutex_;                                 // guards the rest
    lifecycle lifecycle_;
    job_ptr shutdown_event_; // made on first use
};

} // namespace sluice::detail
