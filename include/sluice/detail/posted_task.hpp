#pragma once

// What happens as a task is given to an executor that would take it for any other function.

#include <sluice/detail/execution_context_of.hpp>
#include <sluice/detail/make_job.hpp>

#include <boost/asio/async_result.hpp>

namespace sluice::detail {

// If `context` is one of Sluice's pools, the task's future settles when that ends, and an exception that nobody reads
// goes to its on_error.
SLUICE_DECL void entrust(boost::asio::execution_context& context, task& t);

// A function that starts the coroutine in `t`, which then goes on on `executor`.
SLUICE_DECL task starting_on(task t, boost::asio::any_io_executor executor);

// The pools' own executors know a task when they are given one.
template <class Executor>
concept needs_help_with_tasks = !std::same_as<Executor, gate> && !requires(const Executor& e) {
    engine_of(e);
}
&&(networking_ts_executor<Executor> || boost::asio::can_require_v<const Executor&, execution::blocking_t::never_t>);

} // namespace sluice::detail

// post, dispatch and defer come here with the task as their completion token.
template <>
class boost::asio::async_result<sluice::task, void()> {
public:
    using completion_handler_type = sluice::task;
    using return_type = void;

    template <class Initiation, class... Args>
    static void initiate(Initiation&& initiation, sluice::task t, Args&&... args) {
        namespace detail = sluice::detail;
        if constexpr (requires { requires detail::needs_help_with_tasks<decltype(initiation.get_executor())>; }) {
            const auto executor = initiation.get_executor();
            if (execution_context* const context =
                    detail::has_job(t) ? detail::execution_context_of(executor) : nullptr)
                detail::entrust(*context, t);
            if (detail::holds_coroutine(t))
                t = detail::starting_on(std::move(t), detail::erased_executor(executor));
        }
        std::forward<Initiation>(initiation)(std::move(t), std::forward<Args>(args)...);
    }
};
