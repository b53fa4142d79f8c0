#pragma once

/// \file
/// A future that is settled by hand.

#include <sluice/future.hpp>

namespace sluice {

namespace detail {
[[noreturn]] SLUICE_DECL void throw_future_already_retrieved();
}

/// The other end of a future, for results that do not come from a task, such as those of a callback. Destroying one
/// that has not settled settles its future with errc::abandoned.
///
/// \par Thread safety
/// Any number of threads may call set_value(), set_exception() and get_stop_token() at once. The first to settle it
/// wins.
///
/// \par Errors
/// Every member of a promise that has been moved from throws `std::future_error` (`no_state`).
template <class T>
requires std::is_void_v<T> || std::is_lvalue_reference_v<T> || std::is_object_v<T>
class promise {
public:
    /// How a value is kept: as a `T`, or for a reference as a `std::reference_wrapper`, which no temporary converts to.
    using stored_type = SLUICE_UNSPECIFIED(detail::stored_t<T>);

    /// A promise that has not settled.
    promise() : job_(new detail::value_job<T>) { job_->set_reason(errc::abandoned, nullptr); }

    promise(promise&&) noexcept = default; ///< Leaves the other without a state.

    /// Abandons this one's future first.
    promise& operator=(promise&& other) noexcept {
        promise taken(std::move(other));
        job_.swap(taken.job_);
        std::swap(is_retrieved_, taken.is_retrieved_);
        return *this;
    }

    ~promise() {
        if (job_ && !is_retrieved_)
            job_->release_outcome();
        if (job_)
            job_->abandon();
    }

    /// The future. \throws std::future_error (`future_already_retrieved`) the second time.
    future<T> get_future() {
        state();
        if (std::exchange(is_retrieved_, true))
            detail::throw_future_already_retrieved();
        return detail::future_access::make<future<T>>(detail::job_ptr(job_));
    }

    /// Settles the future with a value. If making that throws, the future fails with the same exception, which is then
    /// rethrown. \returns false if it had settled or was cancelled.
    template <std::convertible_to<stored_type> U = stored_type>
    bool set_value(U&& value) requires(!std::is_void_v<T>) {
        const boost::intrusive_ptr<detail::value_job<T>> j(&state()); // a waiter may destroy this promise
        if (!j->start())
            return false;
        try {
            j->store(std::forward<U>(value));
        } catch (...) {
            j->outcome.mark_read(); // the caller hears of it
            j->finish(std::current_exception());
            throw;
        }
        return j->finish();
    }

    /// The same for a `promise<void>`.
    bool set_value() requires std::is_void_v<T> { return settle(nullptr); }

    /// Settles the future with an exception. \returns false if it had settled or was cancelled.
    /// \throws std::invalid_argument if `error` is null.
    bool set_exception(std::exception_ptr error) {
        if (!error)
            detail::throw_invalid_argument("the exception of a promise", "is null");
        return settle(std::move(error));
    }

    /// A token that is stopped when the future is cancelled with `cancel(true)`.
    std::stop_token get_stop_token() const { return state().stop.token(); }

private:
    detail::value_job<T>& state() const {
        if (!job_)
            detail::throw_no_state();
        return *job_;
    }

    bool settle(std::exception_ptr error) {
        const detail::job_ptr j(&state());
        return j->start() && j->finish(std::move(error));
    }

    boost::intrusive_ptr<detail::value_job<T>> job_;
    bool is_retrieved_ = false;
};

} // namespace sluice
