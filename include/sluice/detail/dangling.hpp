#pragma once

// A task's result is gone when the task has ended, so what a future keeps of it must not point into it.

#include <ranges>
#include <type_traits>

namespace sluice::detail {

// A T made from a temporary Result would be a view of a container, or would own nothing although the Result does.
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
