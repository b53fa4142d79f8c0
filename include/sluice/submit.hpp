#pragma once

/// \file
/// Futures on any Asio executor.

#include <sluice/executor_service.hpp>
#include <sluice/thread_pool.hpp>

#include <boost/asio/post.hpp>

namespace sluice {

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
    if (const auto* plain = target_of<thread_pool::executor_type>(e))
        return pool_behind(*plain);
    return target_of<tracked>(e) ? pool_behind(*target_of<tracked>(e)) : nullptr;
}
} // namespace detail

/// Posts `f` to `target`, and returns its future. If the executor destroys it unrun, or belongs to one of Sluice's
/// pools that stops or terminates first, the future settles with errc::shut_down. On a service or its gate this is
/// task_service::submit().
template <executor_or_context Target, callable F>
future<result_t<F>> submit(Target&& target, F&& f) {
    if constexpr (std::is_convertible_v<Target&, boost::asio::execution_context&>) {
        return sluice::submit(target.get_executor(), std::forward<F>(f));
    } else {
        detail::job_ptr j = detail::make_job<result_t<F>>(std::forward<F>(f));
        task t = detail::to_first_task(*j); // from here on, an exception ends the job
        if constexpr (!std::is_same_v<std::remove_cvref_t<Target>, detail::gate>) // a service sees to that itself
            detail::inherit_context(*j);
        if (detail::engine* pool = detail::pool_behind(std::as_const(target)))
            detail::make_helpable(*pool, *j);
        boost::asio::post(std::as_const(target), std::move(t));
        return detail::future_access::make<future<result_t<F>>>(std::move(j));
    }
}

/// \cond
void submit(auto&&, detail::called_coroutine);
/// \endcond

} // namespace sluice
