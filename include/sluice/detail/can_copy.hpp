#pragma once

#include <optional>
#include <tuple>
#include <type_traits>
#include <variant>

namespace sluice::detail {

// The types that a T holds by value, as far as its own type shows them.
template <class T>
struct parts_of_type : std::type_identity<std::tuple<>> {};

template <class T>
requires requires {
    typename T::value_type;
} &&(
    requires { typename T::allocator_type; } || requires { typename T::container_type; } ||
    requires { std::tuple_size<T>::value; }) struct parts_of_type<T>
    : std::type_identity<std::tuple<typename T::value_type>> {
};

template <class T>
struct parts_of_type<std::optional<T>> : std::type_identity<std::tuple<T>> {};

template <class A, class B>
struct parts_of_type<std::pair<A, B>> : std::type_identity<std::tuple<A, B>> {};

template <class... Ts>
struct parts_of_type<std::tuple<Ts...>> : std::type_identity<std::tuple<Ts...>> {};

template <class... Ts>
struct parts_of_type<std::variant<Ts...>> : std::type_identity<std::tuple<Ts...>> {};

// A container claims to be copy constructible whatever it holds, so this looks inside. The depth is bounded since a
// type, such as a JSON value, may hold its own kind.
template <class T, int Depth = 6>
constexpr bool can_copy() noexcept {
    if constexpr (!std::is_copy_constructible_v<T> || Depth == 0) {
        return std::is_copy_constructible_v<T>;
    } else {
        return []<class... Parts>(std::type_identity<std::tuple<Parts...>>) {
            return (can_copy<Parts, Depth - 1>() && ...);
        }(parts_of_type<std::remove_cv_t<T>>());
    }
}

} // namespace sluice::detail
