#pragma once

/// \file
/// A set of tasks that succeed or fail together.

#include <sluice/executor_service.hpp>

namespace sluice {

/// Runs tasks on a service and waits for those alone. The first one to throw, or to be dropped, cancels the rest. After
/// a wait the group can be used again.
///
/// \par Thread safety
/// Every member but the destructor may be called from any thread; the group's own tasks may call run() and cancel().
///
/// \par Lifetime
/// It may outlive the service, but run() needs it.
class task_group {
public:
    /// An empty group on `service`.
    SLUICE_DECL explicit task_group(task_service& service);

    task_group(const task_group&) = delete;
    task_group& operator=(const task_group&) = delete;

    /// Cancels the tasks, and waits until those that started have returned. It ignores stop requests.
    SLUICE_DECL ~task_group();

    /// Offers `f`, unless the group has been cancelled or has failed since the last wait.
    /// \throws what the service's rejection handler throws, which leaves the group as it was.
    template <callable F>
    void run(F&& f) {
        run(task_options{}, std::forward<F>(f));
    }

    /// The same, with a label, a priority, deadlines or a key.
    template <callable F>
    void run(const task_options& settings, F&& f) {
        add(detail::make_job<void>(std::forward<F>(f)), settings);
    }

    /// Waits until every task has returned or been dropped. A task of the same service runs the queued ones itself.
    /// \throws the first task's exception; cancelled_error if the calling task is asked to stop, which cancels the
    /// group; deadlock_error from one of the group's own tasks.
    SLUICE_DECL void wait();

    /// Completes with `void(std::exception_ptr)` when wait() would end, with what it would throw.
    ///
    /// \par Cancellation
    /// Terminal and partial cancel the group. It completes with cancelled_error once the started tasks have returned.
    template <boost::asio::completion_token_for<void(std::exception_ptr)> Token = boost::asio::use_awaitable_t<>>
    auto async_wait(Token&& token = {}) {
        return detail::async_result_operation<detail::result_outcome<void>>(
            std::forward<Token>(token), [jobs = jobs_](const auto&) { return when_finished(*jobs); });
    }

    /// Withdraws the queued tasks and asks the running ones to stop. It does not wait, and is no error to wait().
    SLUICE_DECL void cancel() noexcept;

    /// \cond
    void run(detail::called_coroutine);
    void run(const task_options&, detail::called_coroutine);
    /// \endcond

private:
    SLUICE_DECL void add(const detail::job_ptr& j, const task_options& settings);
    SLUICE_DECL static detail::job_ptr when_finished(detail::job_set& jobs);

    detail::service_parts* service_;
    std::shared_ptr<detail::job_set> jobs_;
};

} // namespace sluice
