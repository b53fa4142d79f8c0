#pragma once

/// \file
/// Futures on any Asio executor.

#include <sluice/executor_service.hpp>
#include <sluice/thread_pool.hpp>

#include <boost/asio/post.hpp>

namespace sluice {

/// \cond
namespace detail {
// Lets the tasks of a thread_pool run `j` themselves, rather than wait for it.
SLUICE_DECL void make_helpable(engine& pool, job& j) noexcept;

// The thread_pool that an executor posts straight to, if any: not through a strand, whose order must hold.
inline engine* pool_behind(const auto&) noexcept {
    return nullptr;
}

template <class Allocator, unsigned Bits>
engine* pool_behind(const pool_executor<thread_pool, Allocator, Bits>& e) noexcept {
    return &*engine_of(e);
}

inline engine* pool_behind(const boost::asio::any_io_executor& e) noexcept {
    using tracked = thread_pool::basic_executor_type<std::allocator<void>, tracks_work>;
    // Boost 1.81's target<T>() does not check the type.
    if (e.target_type() == typeid(thread_pool::executor_type))
        return pool_behind(*e.target<thread_pool::executor_type>());
    return e.target_type() == typeid(tracked) ? pool_behind(*e.target<tracked>()) : nullptr;
}
} // namespace detail
/// \endcond

/// An Asio executor, or an execution context that has one: whatever `asio::post` accepts.
template <class Target>
concept executor_or_context = boost::asio::execution::is_executor<std::remove_cvref_t<Target>>::value ||
    boost::asio::is_executor<std::remove_cvref_t<Target>>::value ||
    std::is_convertible_v<Target&, boost::asio::execution_context&>;

/// Posts `f` to `target`, and returns its future. If the executor destroys it unrun, the future settles with
/// errc::shut_down. On a service or its gate this is executor_service::submit().
template <executor_or_context Target, callable F>
future<result_t<F>> submit(Target&& target, F&& f) {
    if constexpr (std::is_convertible_v<Target&, boost::asio::execution_context&>) {
        return sluice::submit(target.get_executor(), std::forward<F>(f));
    } else {
        detail::job_ptr j = detail::make_job<result_t<F>>(std::forward<F>(f));
        if (detail::engine* pool = detail::pool_behind(std::as_const(target)))
            detail::make_helpable(*pool, *j);
        boost::asio::post(target, detail::to_task(j));
        return detail::future_access::make<future<result_t<F>>>(std::move(j));
    }
}

} // namespace sluice
