#pragma once

/// \file
/// Java's `FutureTask`.

#include <sluice/future.hpp>
#include <sluice/task.hpp>

namespace sluice {

/// Makes a task of `f`, to be called or given to any executor, and the future of its result. If the task is destroyed
/// unrun, the future settles with errc::abandoned, or with the reason for which a service refused it.
/// \throws std::invalid_argument if `f` is empty.
template <callable F>
std::pair<task, future<result_t<F>>> package(F&& f) {
    detail::job_ptr j = detail::make_job<result_t<F>>(std::forward<F>(f));
    j->set_reason(errc::abandoned, nullptr);
    return {detail::to_task(j), detail::future_access::make<future<result_t<F>>>(j)};
}

/// \cond
void package(detail::called_coroutine);
/// \endcond

} // namespace sluice
