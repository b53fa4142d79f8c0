#pragma once

/// \file
/// The outcome of a task.

#include <sluice/detail/continuation.hpp>

namespace sluice {

/// The outcome of a task that returns `T`, which may be `void`, a reference or move-only.
///
/// It is move-only. It may outlive its pool, and its destructor neither blocks nor cancels. An exception that nobody
/// has read by then is reported: see options::on_unobserved.
template <class T>
class future : public future_base<false> {
public:
    /// A future that refers to no task.
    future() noexcept = default;

    /// Waits as wait() does, then returns the value. It can be repeated.
    /// \throws the task's own exception, or the one that belongs to error().
    std::add_lvalue_reference_t<T> get() const& { return value<T>(detail::never); }

    /// The same, moving the value out. Any later read of the value throws `std::future_error`.
    T get() && { return take(detail::never); }

    /// As get(), but throws timeout_error after `timeout`, which leaves the task alone.
    std::add_lvalue_reference_t<T> get(duration timeout) const& { return value<T>(detail::deadline_after(timeout)); }

    /// The same, moving the value out.
    T get(duration timeout) && { return take(detail::deadline_after(timeout)); }

    /// Turns this into a copyable future, and leaves it empty.
    shared_future<T> share() {
        state();
        return detail::future_access::make<shared_future<T>>(detail::share(std::move(state_)));
    }

    /// Posts `f(value)` to `target` when this future succeeds; for a `void` result, `f()`. Any failure passes to the
    /// result unchanged, with `f` uncalled. It consumes this future, and cancelling the result cancels it.
    ///
    /// `target` is any Asio executor or context, on which `f` counts as work while it waits. On a service it is a
    /// continuation, and so is never refused. If the pool stops or terminates first, or the context is destroyed, the
    /// result settles with errc::shut_down. \returns the future of what `f` returns; a `future<U>` if that is any
    /// future of a `U`, or an `asio::awaitable<U>`.
    template <executor_or_context Target, continuation_of<T> F>
    auto then(Target&& target, F&& f) && {
        return detail::then<T>(detail::erased_executor(target), std::forward<F>(f),
                               detail::future_access::reader_of(*this));
    }

    /// Posts `f(exception)` to `target` when this fails, under the rules of then(). A success passes to the result,
    /// with `f` uncalled.
    template <executor_or_context Target, recovery_of<T> F>
    future<T> recover(Target&& target, F&& f) && {
        return detail::recover<T>(detail::erased_executor(target), std::forward<F>(f),
                                  detail::future_access::reader_of(*this));
    }

    /// Completes with `void(std::exception_ptr, T)`, as `co_spawn` does, when the outcome is known. After a cancel or a
    /// time-out the body may still be running. It consumes this future.
    ///
    /// \par Cancellation
    /// Terminal and partial cancel the future, as `cancel(true)` does. Total has no effect.
    template <boost::asio::completion_token_for<result_signature<T>> Token = boost::asio::use_awaitable_t<>>
    requires deliverable<T>
    auto async_get(Token&& token = {}) && {
        return detail::async_get<T>(std::forward<Token>(token), std::move(detail::future_access::reader_of(*this)));
    }

    /// \cond
    template <class... Args>
    SLUICE_SLIP("then() consumes a future: write std::move(f).then(executor, function)")
    void then(Args&&...) &;
    template <class... Args>
    SLUICE_SLIP("recover() consumes a future: write std::move(f).recover(executor, function)")
    void recover(Args&&...) &;
    template <class... Args>
    SLUICE_SLIP("async_get() consumes a future: write std::move(f).async_get()")
    void async_get(Args&&...) &;
    void then(auto&&, detail::called_coroutine) &&;
    void recover(auto&&, detail::called_coroutine) &&;
    /// \endcond

protected:
    /// \cond
    friend detail::future_access;
    explicit future(detail::job_ptr j) noexcept : future_base(detail::outcome_reader(std::move(j))) {}
    /// \endcond

private:
    T take(detail::time_point deadline) {
        detail::await_value(state(), deadline);
        if constexpr (!std::is_void_v<T>)
            return detail::read_value<T, detail::outcome_reader>(state());
    }
};

} // namespace sluice

#include <sluice/shared_future.hpp> // what share() returns
