#pragma once

/// \file
/// What Sluice asks of a callable.

#include <sluice/detail/throw.hpp>

#include <concepts>
#include <functional>
#include <stop_token>
#include <type_traits>

namespace sluice {

/// Something that can be stored and then called with no argument, or with a `std::stop_token`. It may be move-only.
template <class F>
concept callable = std::is_constructible_v<std::decay_t<F>, F> &&
    (std::is_invocable_v<std::decay_t<F>&> || std::is_invocable_v<std::decay_t<F>> ||
     std::is_invocable_v<std::decay_t<F>&, std::stop_token>);

/// \cond
namespace detail {

// this_task::get_stop_token(). Its header needs <chrono>, which would make thread_pool.hpp half as slow again to
// compile.
SLUICE_DECL std::stop_token current_stop_token();

template <class F>
decltype(auto) call(F& f) {
    if constexpr (std::is_invocable_v<F&>)
        return f();
    else if constexpr (std::is_invocable_v<F>)
        return std::move(f)();
    else
        return f(current_stop_token());
}

template <class R>
using storable_t = std::conditional_t<std::is_lvalue_reference_v<R>, R, std::remove_cvref_t<R>>;

// Throws for a null pointer and for an empty std::function or the like, which only converts to bool explicitly.
template <class F>
void require_target(const F& f) {
    if constexpr (std::is_pointer_v<F> || (std::is_constructible_v<bool, F> && !std::is_convertible_v<F, bool>)) {
        if (!static_cast<bool>(f))
            throw_invalid_argument("the callable", "is empty");
    }
}

} // namespace detail
/// \endcond

/// The result of the future made for a callable `F`: what it returns, less `const` and `&&`.
template <callable F>
using result_t = detail::storable_t<decltype(detail::call(std::declval<std::decay_t<F>&>()))>;

} // namespace sluice
