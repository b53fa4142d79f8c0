#pragma once

/// \file
/// Java's `ThreadPoolExecutor` as an Asio execution context.

#include <sluice/detail/bulk.hpp>
#include <sluice/detail/gate.hpp>
#include <sluice/detail/service_outcomes.hpp>
#include <sluice/monitoring.hpp>
#include <sluice/options.hpp>
#include <sluice/statistics.hpp>
#include <sluice/task_options.hpp>

namespace sluice {

/// A range whose elements are each a sluice::callable.
template <class Range>
concept callable_range = std::ranges::input_range<Range> && callable<std::ranges::range_value_t<Range>>;

/// A callable whose result `async_submit` can deliver: `void`, or default constructible.
template <class F>
concept offloadable = callable<F> &&
    (std::is_void_v<result_t<F>> || std::is_default_constructible_v<detail::offloaded_t<F>>);

/// \cond
namespace detail {
struct service_access;
}
/// \endcond

/// A pool that grows, bounds its queue, refuses new work and shuts down in order.
///
/// A task goes to a new worker while there are fewer than the core size; else into the queue; else to a new worker up
/// to the maximum; else to the rejection handler. Continuations (I/O completions, strands, coroutines, `asio::defer`)
/// are never refused.
///
/// \par Thread safety
/// Every member but the destructor may be called from any thread, task, hook or rejection handler.
///
/// \par Errors
/// An empty callable or a bad setting throws `std::invalid_argument`. A call that throws has not accepted its task and
/// has changed no setting. Inside a task, the blocking calls throw cancelled_error when that task is asked to stop.
///
/// \par Completion executor
/// Each `async_` operation completes once, on its handler's associated executor (`system_executor` if it has none),
/// never inside the initiating call, and keeps that executor's work outstanding.
class SLUICE_DECL executor_service : public boost::asio::execution_context {
public:
    /// The gate: `asio::post` and `asio::dispatch` of a callable on it are subject to the rejection handler. A strand,
    /// an `any_io_executor`, a socket or a coroutine made from it carries io_executor() instead.
    using executor_type = detail::gate;

    /// An ordinary executor, with the properties of thread_pool::executor_type. What it runs is a continuation.
    using io_executor_type = detail::service_executor;

    /// A service with the default options.
    executor_service() : executor_service(options{}) {}

    /// Starts no thread yet. \throws std::invalid_argument naming the field that is wrong.
    explicit executor_service(options settings);

    /// \cond
    explicit executor_service(std::initializer_list<detail::no_value>) : executor_service() {} // for `svc({})`
    /// \endcond

    /// Refuses new work, runs the accepted tasks, then abandons continuations and pending I/O. A task of the service
    /// may call it, except in a strand; a hook may not.
    virtual ~executor_service();

    /// The executor that may refuse.
    executor_type get_executor() noexcept { return executor_type(engine_); }

    /// The executor that never refuses.
    io_executor_type io_executor() noexcept { return io_executor_type(engine_); }

    /// Offers `f` with no future. Its exception goes to options::on_error. \throws what the rejection handler throws.
    template <callable F>
    void execute(F&& f) {
        detail::offer(*engine_, detail::make_task(std::forward<F>(f)), false);
    }

    /// Offers `f`. \throws what the rejection handler throws.
    template <callable F>
    future<result_t<F>> submit(F&& f) {
        return submit(task_options{}, std::forward<F>(f));
    }

    /// Offers `f` with a label, a priority or deadlines. \throws what the rejection handler throws.
    template <callable F>
    future<result_t<F>> submit(const task_options& settings, F&& f) {
        return offer<result_t<F>>(settings, std::forward<F>(f), true);
    }

    /// Offers `f`, which returns nothing; the future gives `result` once it has run.
    template <callable F, std::move_constructible T>
    requires std::is_void_v<result_t<F>> future<T> submit(F&& f, T result) {
        detail::require_target<std::decay_t<F>>(f);
        return submit([f = std::forward<F>(f), result = std::move(result)]() mutable {
            detail::call(f);
            return std::move(result);
        });
    }

    /// Offers `f` without the rejection handler: if it is refused, the future has settled with the reason.
    template <callable F>
    future<result_t<F>> try_submit(F&& f) {
        return try_submit(task_options{}, std::forward<F>(f));
    }

    /// The same, with a label, a priority or deadlines.
    template <callable F>
    future<result_t<F>> try_submit(const task_options& settings, F&& f) {
        return offer<result_t<F>>(settings, std::forward<F>(f), false);
    }

    /// Offers each callable and waits for all. After `timeout` the unfinished ones are cancelled. It returns, or
    /// throws, only when every body that started has returned. An rvalue container is consumed; others are left whole.
    /// \returns settled futures, in the order of `range`.
    template <callable_range Range>
    std::vector<future<detail::bulk_result_t<Range>>> invoke_all(Range&& range, duration timeout = duration::never()) {
        detail::bulk<detail::bulk_result_t<Range>> all(std::in_place, std::forward<Range>(range));
        run_all(all.jobs, timeout);
        return std::move(all.futures);
    }

    /// Offers each callable, returns the first success and cancels the rest, under the rules of invoke_all().
    /// \throws the last one's exception if all fail, timeout_error after `timeout`, and `std::invalid_argument` if
    /// `range` is empty.
    template <callable_range Range>
    detail::bulk_result_t<Range> invoke_any(Range&& range, duration timeout = duration::never()) {
        detail::bulk<detail::bulk_result_t<Range>> all(std::in_place, std::forward<Range>(range));
        return std::move(all.futures[run_any(all.jobs, timeout)]).get();
    }

    /// Offers `f`, and completes with `void(std::exception_ptr, T)`, as `co_spawn` does, when `f` has returned or will
    /// never run. It never blocks, runs `f` on the caller or calls the rejection handler.
    ///
    /// \par Cancellation
    /// Any type withdraws a queued task, with cancelled_error. Terminal and partial ask a running one to stop; its own
    /// result is delivered.
    template <offloadable F, boost::asio::completion_token_for<detail::offload_signature<F>> Token>
    auto async_submit(F&& f, Token&& token) {
        return async_submit(task_options{}, std::forward<F>(f), std::forward<Token>(token));
    }

    /// The same, with a label, a priority or deadlines, which count from the start of the operation.
    template <offloadable F, boost::asio::completion_token_for<detail::offload_signature<F>> Token>
    auto async_submit(const task_options& settings, F&& f, Token&& token) {
        using result = detail::offloaded_t<F>;
        detail::require_target<std::decay_t<F>>(f);
        check(settings);
        // A lazy token starts the operation after the caller's label may have gone.
        auto begin = [this, settings, label = std::string(settings.label)](const auto&, auto&& body) {
            task_options own = settings;
            own.label = label;
            detail::job_ptr j = detail::make_job<result>(std::forward<decltype(body)>(body));
            offer(j, own, false);
            return j;
        };
        return detail::async_result_operation<detail::result_outcome<result>>(
            std::forward<Token>(token), std::move(begin), std::decay_t<F>(std::forward<F>(f)));
    }

    /// Waits for room without blocking a thread, and completes with `void(error_code)` when `f` is admitted. Waiters
    /// are served in order, and no new task overtakes them. Past options::max_waiters it fails with errc::queue_full.
    ///
    /// \par Cancellation
    /// Any type drops `f`, if it is still waiting, with `asio::error::operation_aborted`.
    template <callable F, boost::asio::completion_token_for<void(boost::system::error_code)> Token>
    auto async_post(F&& f, Token&& token) {
        detail::require_target<std::decay_t<F>>(f);
        auto begin = [this](const auto&, auto&& body) {
            return join_line(detail::make_task(std::forward<decltype(body)>(body)));
        };
        return detail::async_job_operation<detail::admission_outcome>(std::forward<Token>(token), begin,
                                                                      std::decay_t<F>(std::forward<F>(f)));
    }

    /// Refuses new tasks from now on. The service terminates once its tasks, continuations, pending I/O and work
    /// guards are gone. It does not wait.
    void shutdown();

    /// Refuses new tasks, asks the running ones to stop, and abandons continuations. It does not wait.
    /// \returns the tasks that had not started, in queue order.
    std::vector<task> shutdown_now();

    /// Whether shutdown() or shutdown_now() has been called.
    bool is_shutdown() const noexcept;

    /// Whether the shutdown is complete.
    bool is_terminated() const noexcept;

    /// Waits up to `timeout`. \returns is_terminated(). \throws deadlock_error on a worker, or in `on_terminated`.
    bool await_termination(duration timeout = duration::never());

    /// Completes with `void(error_code)` when the service has terminated.
    /// \throws deadlock_error if the handler would run on this service.
    ///
    /// \par Cancellation
    /// Any type ends the wait with `asio::error::operation_aborted`.
    template <boost::asio::completion_token_for<void(boost::system::error_code)> Token>
    auto async_await_termination(Token&& token) {
        return await_end<detail::settled_outcome>(std::forward<Token>(token), [this] { return termination(); });
    }

    /// Calls shutdown(), and completes with `void(drain_report)` when the service has terminated, or when `grace` has
    /// passed and it has called shutdown_now(). \throws deadlock_error if the handler would run on this service.
    ///
    /// \par Cancellation
    /// Any type ends the wait with a report that is not clean. Nothing is dropped, and the shutdown goes on.
    template <boost::asio::completion_token_for<void(drain_report)> Token>
    auto async_drain(duration grace, Token&& token) {
        return await_end<detail::drain_outcome>(std::forward<Token>(token), [this, grace] { return drain(grace); });
    }

    /// Waits until no task or continuation is queued or running. Pending I/O and later schedules do not count, and the
    /// service stays usable. \throws deadlock_error on a worker.
    void wait_idle();

    /// Starts an idle worker if there are fewer than the core size. \returns whether it did.
    bool prestart_core_thread();

    /// Starts workers up to the core size. \returns how many.
    std::size_t prestart_all_core_threads();

    /// Sets the core size, from 0 to max_threads(). Raising it starts workers for the tasks that are queued; after
    /// lowering it, the surplus leaves by keep-alive.
    void set_core_threads(count threads);

    /// Sets the maximum size, at least core_threads() and 1. The surplus leaves as soon as it is between tasks.
    void set_max_threads(count threads);

    /// Sets how long a surplus worker stays idle. It must not be negative, nor zero while core workers may time out.
    void set_keep_alive(duration keep_alive);

    /// Sets whether core workers time out too.
    void allow_core_timeout(bool allow);

    std::size_t core_threads() const;            ///< The core size.
    std::size_t max_threads() const;             ///< The maximum size.
    std::chrono::nanoseconds keep_alive() const; ///< How long a surplus worker stays idle.
    bool allow_core_timeout() const;             ///< Whether core workers time out too.
    const std::string& name() const noexcept;    ///< The name given, or `pool-N`.

    /// Takes the oldest task out of the queue (on a priority queue, the oldest of the lowest priority), if it has any.
    std::optional<task> evict_oldest();

    /// The counters. Reading them takes no lock that a task needs.
    statistics stats() const;

    /// How long tasks wait and run; empty without options::timings.
    std::optional<task_timings> timings() const;

    /// What each worker is running.
    std::vector<worker_status> workers() const;

private:
    friend detail::service_access;

    template <class T, class F>
    future<T> offer(const task_options& settings, F&& f, bool use_handler) {
        detail::job_ptr j = detail::make_job<T>(std::forward<F>(f));
        offer(j, settings, use_handler);
        return detail::future_access::make<future<T>>(std::move(j));
    }

    template <class Outcome, class Token, class Begin>
    auto await_end(Token&& token, Begin begin) {
        const auto start = [&] {
            return detail::async_job_operation<Outcome>(std::forward<Token>(token),
                                                        [this, begin](const auto& executor) {
                                                            this->refuse_own(executor);
                                                            return begin();
                                                        });
        };
        // An awaitable starts only once its coroutine has suspended, too late to throw into it.
        if constexpr (requires { start().await_ready(); })
            refuse_own_coroutine();
        return start();
    }

    template <class Executor>
    void refuse_own(const Executor& executor) {
        if constexpr (std::is_same_v<Executor, executor_type>)
            refuse_own(io_executor_type(executor));
        else if constexpr (boost::asio::can_query_v<Executor, detail::execution::context_t>)
            refuse_own_context(address_if_context(boost::asio::query(executor, detail::execution::context)));
    }

    template <class Context>
    static const execution_context* address_if_context(const Context& context) noexcept {
        if constexpr (std::is_base_of_v<execution_context, Context>)
            return &context;
        else
            return nullptr;
    }

    void refuse_own_context(const execution_context* context) const;
    void refuse_own_coroutine() const;
    void check(const task_options& settings) const;
    void offer(const detail::job_ptr& j, const task_options& settings, bool use_handler);
    void run_all(const std::vector<detail::job_ptr>& jobs, duration timeout);
    std::size_t run_any(const std::vector<detail::job_ptr>& jobs, duration timeout);
    detail::job_ptr join_line(task t);
    detail::job_ptr termination() const;
    detail::job_ptr drain(duration grace);

    std::shared_ptr<detail::service_core> core_;
    detail::engine_ref engine_;
};

/// A service with options::fixed().
SLUICE_DECL executor_service make_fixed_thread_pool(count threads, thread_factory factory = {});

/// A service with options::cached().
SLUICE_DECL executor_service make_cached_thread_pool(thread_factory factory = {});

/// A service with options::single().
SLUICE_DECL executor_service make_single_thread_executor(thread_factory factory = {});

} // namespace sluice
