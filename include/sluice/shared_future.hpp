#pragma once

/// \file
/// A copyable future.

#include <sluice/detail/continuation.hpp>

namespace sluice {

/// A copyable future, made by future::share(). Every copy sees the same outcome and the same value.
template <class T>
class shared_future : public future_base<true> {
public:
    /// A future that refers to no task.
    shared_future() noexcept = default;

    /// Waits, then returns the value or throws, as future::get() does. The value lives as long as any copy.
    std::add_lvalue_reference_t<T> get() const& { return value<T>(detail::never); }

    /// The same on a future that may be the last copy, so it returns a copy of the value. A value that cannot be copied
    /// is moved out, and any later read of it throws `std::future_error`.
    T get() const&& { return own_value(detail::never); }

    /// As get(), but throws timeout_error after `timeout`, which leaves the task alone.
    std::add_lvalue_reference_t<T> get(duration timeout) const& { return value<T>(detail::deadline_after(timeout)); }

    /// The same, returning a copy or moving the value out.
    T get(duration timeout) const&& { return own_value(detail::deadline_after(timeout)); }

    /// As future::then(), but `f` gets a `const` reference, and cancelling the result leaves this future alone.
    template <executor_or_context Target, continuation_of<std::add_lvalue_reference_t<const T>> F>
    auto then(Target&& target, F&& f) const {
        return detail::then<T>(detail::erased_executor(target), std::forward<F>(f),
                               detail::future_access::reader_of(*this));
    }

    /// Posts `f(exception)` to `target` when this fails, under the rules of then(). A success passes to the result,
    /// with `f` uncalled.
    template <executor_or_context Target, recovery_of<T> F>
    future<T> recover(Target&& target, F&& f) const {
        return detail::recover<T>(detail::erased_executor(target), std::forward<F>(f),
                                  detail::future_access::reader_of(*this));
    }

    /// Completes with `void(std::exception_ptr, T)`, as `co_spawn` does, when the outcome is known. After a cancel or a
    /// time-out the body may still be running. The value is copied.
    ///
    /// \par Cancellation
    /// Any type ends the wait with cancelled_error, and leaves the task alone.
    template <boost::asio::completion_token_for<result_signature<T>> Token = boost::asio::use_awaitable_t<>>
    requires deliverable<T>
    auto async_get(Token&& token = {}) const {
        return detail::async_get<T>(std::forward<Token>(token), detail::future_access::reader_of(*this));
    }

    /// Whether both refer to the same task.
    friend bool operator==(const shared_future& a, const shared_future& b) noexcept { return a.state_ == b.state_; }

    /// \cond
    void then(auto&&, detail::called_coroutine) const;
    void recover(auto&&, detail::called_coroutine) const;
    /// \endcond

private:
    friend detail::future_access;
    explicit shared_future(detail::shared_reader state) noexcept : future_base(std::move(state)) {}

    T own_value(detail::time_point deadline) const {
        detail::await_value(state(), deadline);
        return detail::copy_or_move_value<T>(state());
    }
};

} // namespace sluice

#include <sluice/future.hpp> // what then() and recover() return
