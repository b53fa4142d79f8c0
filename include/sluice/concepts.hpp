#pragma once

/// \file
/// What Sluice asks of a callable and of its result.

#include <sluice/error.hpp>

#include <concepts>
#include <functional>
#include <stop_token>
#include <type_traits>

namespace sluice {

/// Something that can be stored and then called with no argument, or with a `std::stop_token`. It may be move-only.
///
/// One whose parameter is a `std::stop_token` gets the task's token, also if that parameter has a default. A generic
/// one is called with no argument if it can be.
template <class F>
concept callable = std::is_constructible_v<std::decay_t<F>, F> &&
    (std::is_invocable_v<std::decay_t<F>&> || std::is_invocable_v<std::decay_t<F>> ||
     std::is_invocable_v<std::decay_t<F>&, std::stop_token>);

namespace detail {

// this_task::get_stop_token(). Its header needs <chrono>, which would make thread_pool.hpp half as slow again to
// compile.
SLUICE_DECL std::stop_token current_stop_token();

struct not_a_token {};

// No template parameter can be deduced from a braced list, so a generic callable fails this without being instantiated.
template <class F>
concept names_stop_token = requires(std::unwrap_reference_t<std::remove_cv_t<F>>& f, std::stop_token token) {
    f({token});
    f(token);
}
&&!requires(std::unwrap_reference_t<std::remove_cv_t<F>> & f) {
    f({not_a_token()});
};

template <class F>
concept takes_stop_token = names_stop_token<F> || !(std::is_invocable_v<F&> || std::is_invocable_v<F>);

template <class F>
decltype(auto) call(F& f) {
    if constexpr (takes_stop_token<F>)
        return f(current_stop_token());
    else if constexpr (std::is_invocable_v<F&>)
        return f();
    else
        return std::move(f)();
}

template <class F>
using call_result_t = decltype(detail::call(std::declval<std::decay_t<F>&>()));

// asio::awaitable, known by its shape so that its header need not be included here.
template <class R>
concept asio_awaitable = requires(R r) {
    typename R::value_type;
    typename R::executor_type;
    r.await_ready();
    r.valid();
};

// What `f()` gives, where the coroutine `f` itself is wanted. Each call that takes a task has an overload to catch it.
// This is a class, not a concept, so that those overloads add few lines to the error for any other mistake.
struct called_coroutine {
    template <asio_awaitable A>
    SLUICE_SLIP("pass the coroutine without calling it: in place of f(args), pass f, or a named lambda that calls it")
    called_coroutine(const A&);
};

template <class F>
concept coroutine_callable = asio_awaitable<call_result_t<F>>;

template <class R>
struct awaited : std::type_identity<R> {};

template <asio_awaitable R>
struct awaited<R> : std::type_identity<typename R::value_type> {};

template <class T>
struct signature_of : std::type_identity<void(std::exception_ptr, T)> {};

template <>
struct signature_of<void> : std::type_identity<void(std::exception_ptr)> {};

template <class R>
using storable_t = std::conditional_t<std::is_lvalue_reference_v<R>, R, std::remove_cvref_t<R>>;

// Throws for a null pointer and for an empty std::function or the like, which only converts to bool explicitly.
template <class F>
void require_target(const F& f) {
    if constexpr (std::is_pointer_v<F> || std::is_member_pointer_v<F> ||
                  (std::is_constructible_v<bool, F> && !std::is_convertible_v<F, bool>)) {
        if (!static_cast<bool>(f))
            throw_invalid_argument("the callable", "is empty");
    }
}

} // namespace detail

/// The result of the future made for a callable `F`: what it returns, less `const` and `&&`; or `T`, if it
/// returns `asio::awaitable<T>`.
template <callable F>
using result_t = SLUICE_UNSPECIFIED(detail::storable_t<typename detail::awaited<detail::call_result_t<F>>::type>);

/// A result that can be given to a completion handler. As with `co_spawn`, a failure comes with a default value.
template <class T>
concept deliverable = std::is_void_v<T> || std::is_default_constructible_v<std::remove_cvref_t<T>>;

/// `void(std::exception_ptr, T)`, with no `T` if that is `void`. A reference is delivered as a copy.
template <class T>
using result_signature = SLUICE_UNSPECIFIED(typename detail::signature_of<std::remove_cvref_t<T>>::type);

} // namespace sluice
