#pragma once

/// \file
/// What a service does with a task that it cannot accept.

#include <sluice/duration.hpp>
#include <sluice/task.hpp>

namespace sluice {

class executor_service;

/// \cond
namespace detail {

class service_core;

struct builtin_rejection {
    enum class kind { abort, discard, discard_oldest, caller_runs, block, custom };

    kind type = kind::abort;
    duration patience = {};
};

} // namespace detail
/// \endcond

/// The built-in rejection handlers. The future of a task that they drop is settled with the reason.
namespace reject {

/// Throws rejected_error.
inline constexpr detail::builtin_rejection abort{detail::builtin_rejection::kind::abort};

/// Drops the new task.
inline constexpr detail::builtin_rejection discard{detail::builtin_rejection::kind::discard};

/// Evicts the oldest queued task to make room. It drops the new task instead after shutdown, with nothing to evict, and
/// while `async_post` calls are waiting for that room.
inline constexpr detail::builtin_rejection discard_oldest{detail::builtin_rejection::kind::discard_oldest};

/// Runs the task inside the submitting call, with no hooks; after shutdown, drops it.
inline constexpr detail::builtin_rejection caller_runs{detail::builtin_rejection::kind::caller_runs};

/// Blocks the submitter until there is room, first come first served. Throws rejected_error after `patience`, or at
/// shutdown.
constexpr detail::builtin_rejection block_for(duration patience) noexcept {
    return {detail::builtin_rejection::kind::block, patience};
}

} // namespace reject

/// A value for options::on_reject: one of sluice::reject, or a function of the user's own.
class rejection_handler {
public:
    /// One of the handlers in sluice::reject.
    rejection_handler(detail::builtin_rejection builtin = reject::abort) noexcept : builtin_(builtin) {}

    /// `handler(task, service, why)` is called on the submitting thread with no lock held. The task is its to run, pass
    /// on or drop, and what it throws reaches the submitter.
    template <std::invocable<task, executor_service&, boost::system::error_code> F>
    rejection_handler(F handler) : builtin_{detail::builtin_rejection::kind::custom}, custom_(std::move(handler)) {}

private:
    friend detail::service_core;

    detail::builtin_rejection builtin_;
    std::function<void(task, executor_service&, boost::system::error_code)> custom_;
};

} // namespace sluice
