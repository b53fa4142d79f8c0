#pragma once

#include <sluice/detail/config.hpp>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/io_context.hpp>

namespace sluice::detail {

using loop_executor = boost::asio::io_context::executor_type;

// The io_context's executor inside `erased`; null if it holds another kind. Most hold that one, and a post to it takes
// one allocation, where a post through `erased` takes two.
inline const loop_executor* loop_in(const boost::asio::any_io_executor& erased) noexcept {
    return erased.target_type() == typeid(loop_executor) ? erased.target<loop_executor>() : nullptr;
}

} // namespace sluice::detail
