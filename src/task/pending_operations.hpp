#pragma once

#include "core/call_guard.hpp"

#include <sluice/detail/async_job_base.hpp>

#include <boost/intrusive/list.hpp>

namespace sluice::detail {

// The asynchronous operations whose handlers are to run on one execution context. Asio destroys its own with their
// context, and this does the same for Sluice's, which other threads may be completing at that very moment.
class pending_operations {
public:
    // It fails once the context is being destroyed.
    bool add(async_job_base& operation) noexcept;
    void remove(async_job_base& operation) noexcept;

    // For the context's destructor. It closes the guard.
    void abandon_all() noexcept;

    call_guard executor_guard; // whoever completes an operation holds a pass

private:
    spin_lock lock_; // guards the rest
    boost::intrusive::list<async_job_base, boost::intrusive::constant_time_size<false>> operations_;
    void (*await_timers_)() noexcept = nullptr; // set once an operation has had a timer
    bool is_closed_ = false;
};

} // namespace sluice::detail
