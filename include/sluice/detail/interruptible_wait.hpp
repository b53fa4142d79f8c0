#pragma once

#include <sluice/this_task.hpp>

#include <condition_variable>

namespace sluice::detail {

[[noreturn]] SLUICE_DECL void throw_stop_requested();

// Waits for `ready`, or returns false at `deadline`. Throws cancelled_error if the calling task is asked to stop.
template <class Lock, class Predicate>
bool wait_interruptibly(std::condition_variable_any& changed, Lock& lock, time_point deadline, Predicate ready) {
    if (ready())
        return true;
    if (deadline != never && deadline <= clock::now())
        return false;
    const std::stop_token stop = this_task::get_stop_token();
    if (deadline == never ? changed.wait(lock, stop, ready) : changed.wait_until(lock, stop, waitable(deadline), ready))
        return true;
    if (stop.stop_requested())
        throw_stop_requested();
    return false;
}

} // namespace sluice::detail
