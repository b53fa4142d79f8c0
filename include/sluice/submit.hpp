#pragma once

/// \file
/// Futures on any Asio executor.

#include <sluice/detail/submit_calls.hpp>
#include <sluice/executor_service.hpp>
#include <sluice/thread_pool.hpp>

#include <boost/asio/post.hpp>

namespace sluice {

/// \cond
namespace detail {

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

template <bool IsCoroutine, class Executor>
void post_job(const Executor& executor, const job_ptr& j) {
    task t = to_task(j); // from here on, an exception ends the job
    if constexpr (!std::is_same_v<Executor, gate>) {
        if (engine* pool = pool_behind(executor))
            make_helpable(*pool, *j);
        else if (boost::asio::execution_context* context = execution_context_of(executor))
            settle_at_termination(*context, *j);
    }
    if constexpr (IsCoroutine && !std::is_same_v<Executor, gate>) {
        boost::asio::post(executor, [t = std::move(t), executor]() mutable { run_on(t, erased_executor(executor)); });
    } else {
        boost::asio::post(executor, std::move(t));
    }
}
} // namespace detail
/// \endcond

/// Posts `f` to `target`, and returns its future. If the executor destroys it unrun, or belongs to a service that
/// terminates first, the future settles with errc::shut_down. On a service or its gate this is task_service::submit().
template <executor_or_context Target, callable F>
future<result_t<F>> submit(Target&& target, F&& f) {
    if constexpr (std::is_convertible_v<Target&, boost::asio::execution_context&>) {
        return sluice::submit(target.get_executor(), std::forward<F>(f));
    } else {
        detail::job_ptr j = detail::make_job<result_t<F>>(std::forward<F>(f));
        detail::post_job<detail::coroutine_callable<F>>(std::as_const(target), j);
        return detail::future_access::make<future<result_t<F>>>(std::move(j));
    }
}

} // namespace sluice
