#pragma once

// What can be learnt of the executor inside a polymorphic one. Only its type can tell, so these know Asio's executors,
// Sluice's, and the strands of those.

#include <sluice/detail/config.hpp>

#include <boost/asio/any_completion_executor.hpp>
#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/system_executor.hpp>

#include <boost/asio/io_context.hpp>
#include <functional>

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

// The same executor in a form that names its context. It is empty if the type is not known.
SLUICE_DECL boost::asio::any_io_executor recognise(const boost::asio::any_completion_executor& erased);

inline boost::asio::any_io_executor recognise(const boost::asio::any_io_executor& executor) {
    return executor;
}

inline boost::asio::any_io_executor recognise(const boost::asio::system_executor& executor) {
    return executor;
}

// For an executor that runs one handler at a time: a function that says whether the calling thread is inside one. For
// any other it is empty.
SLUICE_DECL std::function<bool()> serial_test(const boost::asio::any_io_executor& erased);

} // namespace sluice::detail
