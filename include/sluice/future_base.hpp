#pragma once

/// \file
/// The members that every kind of future has.

#include <sluice/detail/result_outcome.hpp>

namespace sluice {
namespace detail {

[[noreturn]] SLUICE_DECL void throw_no_state();
// Waits for `j`, and throws unless it has a value.
SLUICE_DECL void await_value(job& j, time_point deadline);

// The library's way between a future and what it holds.
struct future_access {
    template <class Future, class State>
    static Future make(State state) noexcept {
        return Future(std::move(state));
    }

    // What a future holds. Throws if it is empty.
    template <class Future>
    static auto& reader_of(Future& f) {
        f.state();
        return f.state_;
    }
};

} // namespace detail

/// What future, shared_future and scheduled_future have in common.
///
/// \par Thread safety
/// Any number of threads may call these members of one future at once.
///
/// \par Errors
/// All but valid() throw `std::future_error` (`no_state`) on a future that is empty or moved from. Inside a task, the
/// blocking waits throw cancelled_error when that task is asked to stop, and those without a time limit throw
/// deadlock_error if the task waits for itself.
template <bool Shared>
class future_base {
    using reader = std::conditional_t<Shared, detail::shared_reader, detail::outcome_reader>;

public:
    /// Whether this refers to a task.
    bool valid() const noexcept { return job_of(state_) != nullptr; }

    /// Whether the outcome is known. After a cancel or a time-out the body may still be running.
    bool is_done() const { return state().reached(detail::milestone::decided); }

    /// Whether the outcome is errc::cancelled.
    bool is_cancelled() const { return is_done() && state().outcome.error() == errc::cancelled; }

    /// The errc of a task that was refused, dropped, cancelled or timed out; else empty, also if it threw.
    boost::system::error_code error() const {
        return is_done() && state().outcome.error() != errc{} ? make_error_code(state().outcome.error())
                                                              : boost::system::error_code();
    }

    /// Waits until the outcome is known. A task that waits for one still queued in its own pool runs it itself.
    void wait() const { detail::wait_for(state(), detail::milestone::settled); }

    /// Waits up to `timeout`. \returns whether the outcome is known.
    bool wait_for(duration timeout) const {
        return detail::wait_for(state(), detail::milestone::settled, detail::deadline_after(timeout));
    }

    /// Settles the future as cancelled. A queued task gives back its capacity and captures before this returns; a
    /// running one carries on, with a stop request if `interrupt` is set, even if the future had settled already.
    /// \returns false if it had.
    bool cancel(bool interrupt = true) const { return detail::job_ptr(&state())->cancel(errc::cancelled, interrupt); }

    /// `cancel(true)`, then a wait until a body that has started has returned. It ignores stop requests, and from
    /// inside the task itself it does not wait. \returns what the cancel returned.
    /// \throws deadlock_error, after the cancel, for a coroutine task that needs this thread in order to end.
    bool cancel_and_wait() const { return detail::cancel_and_wait(*detail::job_ptr(&state())); }

    /// Completes with `void(error_code)` when the outcome is known, whatever it is: get() and error() tell.
    ///
    /// \par Cancellation
    /// Any type ends the wait with `asio::error::operation_aborted`, and leaves the task alone.
    template <boost::asio::completion_token_for<void(boost::system::error_code)> Token = boost::asio::use_awaitable_t<>>
    auto async_wait(Token&& token = {}) const {
        return detail::async_job_operation<detail::settled_outcome>(
            std::forward<Token>(token), [j = detail::job_ptr(&state())](const auto&) { return j; });
    }

protected:
    /// \cond
    friend detail::future_access;

    future_base() noexcept = default;
    explicit future_base(reader state) noexcept : state_(std::move(state)) {}

    detail::job& state() const {
        if (!valid())
            detail::throw_no_state();
        return *job_of(state_);
    }

    template <class T>
    std::add_lvalue_reference_t<T> value(detail::time_point deadline) const {
        await_value(state(), deadline);
        return detail::value_of<T>(state());
    }

    reader state_;
    /// \endcond
};

namespace detail {

template <class F>
concept any_future = std::derived_from<std::remove_cvref_t<F>, future_base<false>> ||
    std::derived_from<std::remove_cvref_t<F>, future_base<true>>;

} // namespace detail
} // namespace sluice

/// \cond
// Asio asks this of whatever is given to co_await, which makes it the place to explain a common slip.
template <sluice::detail::any_future Future>
struct boost::asio::is_async_operation<Future> : std::false_type {
    static_assert(!sluice::detail::any_future<Future>,
                  "sluice: a future cannot be awaited: write co_await svc.async_submit(f), or co_await "
                  "std::move(future).async_get()");
};
/// \endcond
