#pragma once

#include <ranges>
#include <type_traits>

namespace sluice::detail {

// Whether a T made from a task's result of type R could point into that result, which is gone when the task has ended.
template <class R, class T>
constexpr bool may_dangle() {
    using plain = std::remove_cvref_t<R>;
    if constexpr (std::is_void_v<T>)
        return false;
    else if constexpr (std::is_reference_v<T>)
        return !std::is_reference_v<R> ||
               !std::is_convertible_v<std::remove_reference_t<R>*, std::remove_reference_t<T>*>;
    else if constexpr (std::is_reference_v<R> || !std::is_class_v<plain> || std::is_base_of_v<T, plain> ||
                       std::is_arithmetic_v<T> || std::is_enum_v<T>)
        return false;
    else // a view of a container, or something that owns nothing made from something that does
        return (std::ranges::borrowed_range<T> && std::ranges::range<plain> && !std::ranges::borrowed_range<plain>) ||
               (std::is_trivially_destructible_v<T> && !std::is_trivially_destructible_v<plain>);
}

template <class R, class T>
concept outlives_its_task = !may_dangle<R, T>();

} // namespace sluice::detail
