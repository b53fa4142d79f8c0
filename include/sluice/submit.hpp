#pragma once

/// \file
/// Futures on any Asio executor.

#include <sluice/executor_service.hpp>
#include <sluice/thread_pool.hpp>

#include <boost/asio/post.hpp>

namespace sluice {

/// \cond
namespace detail {
// Posts `j` to a thread_pool, whose tasks may then run it themselves rather than wait for it.
SLUICE_DECL void submit_to_pool(engine& pool, const job_ptr& j);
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
        if constexpr (std::is_same_v<std::remove_cvref_t<Target>, thread_pool::executor_type>)
            detail::submit_to_pool(engine_of(target), j);
        else
            boost::asio::post(target, detail::to_task(j));
        return detail::future_access::make<future<result_t<F>>>(std::move(j));
    }
}

} // namespace sluice
