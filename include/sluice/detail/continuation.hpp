#pragma once

// then(), recover() and async_get(), for both kinds of future.

#include <sluice/detail/dependent_job.hpp>
#include <sluice/detail/execution_context_of.hpp>
#include <sluice/detail/make_job.hpp>
#include <sluice/detail/result_traits.hpp>
#include <sluice/future_base.hpp>

namespace sluice {
namespace detail {

template <class F, class Value>
using continuation_result =
    std::conditional_t<std::is_void_v<Value>, std::invoke_result<std::decay_t<F>&>,
                       std::invoke_result<std::decay_t<F>&, std::add_rvalue_reference_t<Value>>>;

// A scheduled_future is a future, too.
template <class U>
std::type_identity<U> value_type_of(const future<U>&);
template <class U>
std::type_identity<U> value_type_of(const shared_future<U>&);

// A reference to a future that is not shared is a result like any other, since that future is someone else's.
template <class R>
concept is_future = any_future<R> &&(!std::is_lvalue_reference_v<R> || std::is_copy_constructible_v<std::decay_t<R>>);

template <class R>
struct unwrapped : std::type_identity<storable_t<typename awaited<R>::type>> {};

template <is_future R>
struct unwrapped<R> : decltype(detail::value_type_of(std::declval<R>())) {};

template <class F>
using recovery_result_t = std::invoke_result_t<std::decay_t<F>&, std::exception_ptr>;

template <class R, class T>
concept gives = (is_future<R> && std::same_as<typename unwrapped<R>::type, T>) ||
                (!is_future<R> && std::convertible_to<typename unwrapped<R>::type, T> &&
                 outlives_its_task<typename unwrapped<R>::type, T>);

// The future that a continuation returned. If the continuation was cancelled while it ran, nobody takes that future,
// and the cancel reaches it from here.
template <class U>
struct returned_future {
    explicit returned_future(future<U> f) noexcept : inner(std::move(f)) {}
    explicit returned_future(const shared_future<U>& shared) {
        job_ptr copy(new value_job<U>);
        settle_as(future_access::reader_of(shared), *copy, nullptr, [](job& from, [[maybe_unused]] job& to) {
            if constexpr (!std::is_void_v<U>)
                static_cast<value_job<U>&>(to).store(copy_or_move_value<U>(from));
        });
        inner = future_access::make<future<U>>(std::move(copy));
    }
    returned_future(returned_future&&) noexcept = default;

    ~returned_future() {
        if (inner.valid())
            inner.cancel();
    }

    future<U> inner;
};

template <class U>
future<U> unwrap(future<returned_future<U>> outer) {
    job_ptr result(new value_job<U>);
    settle_as(
        future_access::reader_of(outer), *result,
        [](job& j) -> outcome_reader& { return future_access::reader_of(value_of<returned_future<U>>(j).inner); },
        transfer_value<U, outcome_reader>);
    return future_access::make<future<U>>(std::move(result));
}

// Makes a job of `body`, which gives a U or a future<U>, to run after `input`.
template <class U, class Body>
future<U> chain(const boost::asio::any_io_executor& executor, Body body, input_reader input,
                value_transfer on_success) {
    using stored = std::conditional_t<is_future<call_result_t<Body>>, returned_future<U>, U>;
    job_ptr j = make_job<stored>(std::move(body));
    run_after(input, *j, executor, on_success);
    auto result = future_access::make<future<stored>>(std::move(j));
    if constexpr (is_future<call_result_t<Body>>)
        return detail::unwrap(std::move(result));
    else
        return result;
}

template <class T, class F, class Reader>
auto then(const boost::asio::any_io_executor& executor, F&& f, Reader& input) {
    using reader = std::remove_const_t<Reader>;
    require_target<std::decay_t<F>>(f);
    if constexpr (task_or_reference<F>) {
        if (holds_coroutine(f))
            return detail::then<T>(executor, detail::as_coroutine(std::forward<F>(f)), input);
    }
    auto body = [f = std::forward<F>(f), source = job_of(input)]() mutable -> decltype(auto) {
        if constexpr (std::is_void_v<T>)
            return static_cast<void>(source), std::invoke(f);
        else
            return std::invoke(f, read_value<T, reader>(*source));
    };
    return detail::chain<typename unwrapped<std::invoke_result_t<decltype(body)&>>::type>(executor, std::move(body),
                                                                                          input, nullptr);
}

template <class T, class F, class Reader>
future<T> recover(const boost::asio::any_io_executor& executor, F&& f, Reader& input) {
    using reader = std::remove_const_t<Reader>;
    require_target<std::decay_t<F>>(f);
    auto body = [f = std::forward<F>(f), source = job_of(input)]() mutable -> decltype(auto) {
        return std::invoke(f, source->outcome.take_exception());
    };
    value_transfer on_success = transfer_value<T, reader>;
    if constexpr (is_future<recovery_result_t<F>>) { // the job's value is a future, so a success must become one
        on_success = [](job& from, job& to) {
            job_ptr ready(new value_job<T>);
            ready->start();
            transfer_value<T, reader>(from, *ready);
            ready->finish();
            static_cast<value_job<returned_future<T>>&>(to).store(future_access::make<future<T>>(std::move(ready)));
        };
    }
    return detail::chain<T>(executor, std::move(body), input, on_success);
}

template <class T, class Token, class Reader>
auto async_get(Token&& token, Reader reader) {
    constexpr on_cancel effect = std::is_same_v<Reader, shared_reader> ? on_cancel::stop_waiting : on_cancel::cancel;
    return async_result_operation<basic_result_outcome<T, Reader, milestone::settled, effect>>(
        std::forward<Token>(token), [](const auto&, Reader held) { return held; }, std::move(reader));
}

} // namespace detail

/// Something that can be stored, and then called with a `Value`; or with nothing, if that is `void`.
template <class F, class Value>
concept continuation_of = std::is_constructible_v<std::decay_t<F>, F> && requires {
    typename detail::continuation_result<F, Value>::type;
};

/// Something that can be stored, and then called with a `std::exception_ptr`. It gives a `T`, or an awaitable or a
/// future of one.
template <class F, class T>
concept recovery_of = std::is_constructible_v<std::decay_t<F>, F> && detail::gives<detail::recovery_result_t<F>, T>;

} // namespace sluice
