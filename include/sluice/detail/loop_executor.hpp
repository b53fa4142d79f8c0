#pragma once

#include <sluice/detail/config.hpp>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/io_context.hpp>

namespace sluice::detail {

using loop_executor = boost::asio::io_context::executor_type;

// What a polymorphic executor holds; null if that is of another type. Boost 1.81's target() does not check.
template <class Executor>
const Executor* target_of(const auto& erased) noexcept {
    return erased.target_type() == typeid(Executor) ? erased.template target<Executor>() : nullptr;
}

// The io_context's executor inside `erased`; null if it holds another kind. Most hold that one, and a post to it takes
// one allocation, where a post through `erased` takes two.
inline const loop_executor* loop_in(const boost::asio::any_io_executor& erased) noexcept {
    return target_of<loop_executor>(erased);
}

} // namespace sluice::detail
