#pragma once

/// \file
/// What a service does with a task that it cannot accept.

#include <sluice/detail/task_handle.hpp>
#include <sluice/duration.hpp>

namespace sluice {

/// The type of the handlers in sluice::reject.
struct builtin_rejection {
    /// \cond
    enum class kind { abort, discard, discard_oldest, caller_runs, block, custom };

    kind type = kind::abort;
    duration patience = {};
    /// \endcond
};

namespace detail {

using refusal_function = std::function<void(task, boost::system::error_code)>;

// A rejection_handler as admission sees it.
struct rejection_policy {
    builtin_rejection builtin;
    refusal_function custom;
};

} // namespace detail

/// The built-in rejection handlers. The future of a task that they drop is settled with the reason.
namespace reject {

/// Throws rejected_error.
inline constexpr builtin_rejection abort{builtin_rejection::kind::abort};

/// Drops the new task.
inline constexpr builtin_rejection discard{builtin_rejection::kind::discard};

/// Evicts the oldest queued task to make room. It drops the new task instead after shutdown, with nothing to evict, and
/// while `async_post` calls are waiting for that room.
inline constexpr builtin_rejection discard_oldest{builtin_rejection::kind::discard_oldest};

/// Runs the task inside the submitting call, with no hooks; after shutdown, drops it. It refuses a coroutine task as
/// `abort` does, since that might await the caller's own event loop.
inline constexpr builtin_rejection caller_runs{builtin_rejection::kind::caller_runs};

/// Blocks the submitter until there is room, first come first served. Throws rejected_error after `patience`, or at
/// shutdown.
constexpr builtin_rejection block_for(duration patience) noexcept {
    return {builtin_rejection::kind::block, patience};
}

} // namespace reject

/// A value for options::on_reject: one of sluice::reject, or a function of the user's own.
class rejection_handler {
public:
    /// One of the handlers in sluice::reject.
    rejection_handler(builtin_rejection builtin = reject::abort) noexcept : policy_{builtin, {}} {}

    /// `handler(task, service, why)` is called on the submitting thread with no lock held. The task is its to run, pass
    /// on or drop, and what it throws reaches the submitter. This form fits only an executor_service.
    template <std::invocable<task, executor_service&, boost::system::error_code> F>
    rejection_handler(F handler) : policy_{custom, {}}, with_service_(std::move(handler)) {}

    /// The same as `handler(task, why)`, which fits a limiter too.
    template <class F>
    requires(!std::invocable<F, task, executor_service&, boost::system::error_code> &&
             std::invocable<F, task, boost::system::error_code>) rejection_handler(F handler)
        : policy_{custom, std::move(handler)} {}

private:
    friend class executor_service;
    friend class limiter;
    static constexpr builtin_rejection custom{builtin_rejection::kind::custom};

    detail::rejection_policy policy_;
    std::function<void(task, executor_service&, boost::system::error_code)> with_service_;
};

} // namespace sluice
