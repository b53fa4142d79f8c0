#pragma once

// How Asio wraps the functions that it gives to an executor. The names are private to it, and
// test/unit/asio_internals.cpp fails if they change.

#include <sluice/detail/closure.hpp>

#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/detail/bind_handler.hpp>
#include <boost/asio/detail/executor_function.hpp>
#include <boost/asio/detail/work_dispatcher.hpp>

#include <type_traits>

namespace sluice::detail {

// post, dispatch and defer wrap a plain handler in a binder0, whose hand-written move constructor would keep every
// callable out of a queue slot, and which would hide an empty one.
template <class F>
F&& unwrap(F&& f) noexcept {
    return std::forward<F>(f);
}

template <class Handler>
Handler&& unwrap(boost::asio::detail::binder0<Handler>&& f) noexcept {
    return std::move(f.handler_);
}

// A polymorphic executor wraps every function in one of these, which is just a pointer to it.
template <class F>
concept erased_function = std::is_same_v<F, boost::asio::detail::executor_function>;
template <>
inline constexpr bool moves_as_bytes<boost::asio::detail::executor_function> = true;

// Offered as the default slot: it comes back only from a handler that has none of its own. Whether a slot is connected
// would not do, since a detached coroutine's is not.
struct no_slot {};

template <class F>
inline constexpr bool declares_slot = !std::is_same_v<boost::asio::associated_cancellation_slot_t<F, no_slot>, no_slot>;

// A handler with an executor of its own arrives inside a work_dispatcher, which forwards no associations. The position
// of the handler among its parameters differs between versions, and none of the others has a slot.
template <class... Parameters>
inline constexpr bool declares_slot<boost::asio::detail::work_dispatcher<Parameters...>> = (declares_slot<Parameters> ||
                                                                                            ...);

template <>
inline constexpr bool declares_slot<void> = false;

} // namespace sluice::detail
