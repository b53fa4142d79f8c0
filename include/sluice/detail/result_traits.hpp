#pragma once

#include <optional>
#include <ranges>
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

// A task's result is gone when the task has ended, so what a future keeps of it must not point into it. A T made from a
// temporary Result would be a view of a container, or would own nothing although the Result does.
template <class Result, class T>
concept borrows_from =
    std::is_class_v<Result> && !std::is_void_v<T> && !std::is_arithmetic_v<T> && !std::is_enum_v<T> &&
    !std::is_base_of_v<T, Result> &&
    ((std::ranges::borrowed_range<T> && std::ranges::range<Result> && !std::ranges::borrowed_range<Result>) ||
     (std::is_trivially_destructible_v<T> && !std::is_trivially_destructible_v<Result>));

template <class Result, class T>
concept binds_directly = std::is_reference_v<Result> && std::is_convertible_v < std::remove_reference_t<Result>
*, std::remove_reference_t<T>* > ;

template <class Result, class T>
concept outlives_its_task = (std::is_reference_v<T> && binds_directly<Result, T>) ||
                            (!std::is_reference_v<T> && !borrows_from<std::remove_cv_t<Result>, T>);

} // namespace sluice::detail
