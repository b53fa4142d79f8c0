#pragma once

#include <boost/assert.hpp>

#include <algorithm>

namespace sluice::detail {

// A service's state only moves down this list.
enum class run_state : unsigned char {
    running,
    shutdown,  // new tasks are refused, and all else goes on
    finishing, // the same, but only the tasks are waited for
    stop,      // nothing more starts; what is running is waited for
    tidying,   // nothing is left, and on_terminated is running
    terminated
};

// The lifecycle of a service, with no threads, locks or clocks.
//
//     running   -> shutdown     request(): shutdown()
//     ...       -> finishing    request(): the destructor of an executor_service
//     ...       -> stop         request(): shutdown_now()
//     shutdown  -> stop         step(): nothing remains
//     finishing -> stop         step(): no task remains
//     stop      -> tidying      step(): no task and no worker remains
//     tidying   -> terminated   finish_tidying()
class lifecycle {
public:
    struct remaining {
        bool tasks = false;      // accepted, and not yet ended or withdrawn
        bool other_work = false; // such as continuations, pending I/O and work guards
        bool workers = false;
    };

    run_state state() const noexcept { return state_; }

    bool may_step() const noexcept { return holds_ == 0 && state_ > run_state::running && state_ < run_state::tidying; }

    // These two return whether the state changed.
    bool request(run_state to) noexcept {
        BOOST_ASSERT(to > run_state::running && to <= run_state::stop);
        return move_to(to);
    }

    bool step(remaining left) noexcept {
        if (!may_step() || left.tasks)
            return false;
        if (state_ == run_state::finishing || (state_ == run_state::shutdown && !left.other_work && !left.workers))
            return move_to(run_state::stop);
        return state_ == run_state::stop && !left.workers && move_to(run_state::tidying);
    }

    void finish_tidying() noexcept {
        BOOST_ASSERT(state_ == run_state::tidying);
        state_ = run_state::terminated;
    }

    // While it is held, step() does nothing. shutdown_now() holds it, so that the service outlasts that call.
    void hold() noexcept { ++holds_; }
    void let_go() noexcept {
        BOOST_ASSERT(holds_ > 0);
        --holds_;
    }

private:
    bool move_to(run_state to) noexcept {
        const bool moves = to > state_;
        state_ = std::max(state_, to);
        return moves;
    }

    run_state state_ = run_state::running;
    unsigned holds_ = 0;
};

} // namespace sluice::detail
