#pragma once

/// \file
/// What every service offers: Java's `ExecutorService`.

#include <sluice/count.hpp>
#include <sluice/detail/bulk.hpp>
#include <sluice/detail/execution_context_of.hpp>
#include <sluice/detail/owned_task_options.hpp>
#include <sluice/detail/result_outcome.hpp>
#include <sluice/drain_report.hpp>
#include <sluice/monitoring.hpp>
#include <sluice/statistics.hpp>
#include <sluice/task.hpp>

#include <array>
#include <span>

namespace sluice {

/// A range whose elements are each a sluice::callable.
template <class Range>
concept callable_range = std::ranges::input_range<Range> && callable<std::ranges::range_value_t<Range>>;

/// The result of each of those.
template <callable_range Range>
using range_result_t = result_t<std::ranges::range_value_t<Range>>;

/// A callable whose result `async_submit` can deliver: `void`, or default constructible.
template <class F>
concept offloadable = callable<F> && deliverable<result_t<F>>;

namespace detail {

// Where a handler with no executor of its own runs. A service's join() and destructor wait for one of the second kind.
SLUICE_DECL boost::asio::any_io_executor default_executor_of(service_parts* service);
SLUICE_DECL boost::asio::any_io_executor awaited_executor_of(service_parts& service);

// These throw deadlock_error if a handler on `context`, or the calling coroutine, would run on one of `services`.
SLUICE_DECL void refuse_own_context(std::span<task_service* const> services,
                                    const boost::asio::execution_context* context);
SLUICE_DECL void refuse_own_coroutine(std::span<task_service* const> services);

// An operation that waits for the job which `begin()` returns, and so for `services` to terminate. A null one
// stands for a scheduler.
template <class Outcome, class Services, class Token, class Begin>
auto await_end(const Services& services, Token&& token, Begin begin) {
    const auto checked_begin = [services, begin](const auto& executor) {
        detail::refuse_own_context(services, detail::execution_context_of(executor));
        return begin();
    };
    const auto first = [services] {
        return default_executor_of(services.empty() || !services[0] ? nullptr : &parts_of(*services[0]));
    };
    const auto start = [&] {
        return async_job_operation<Outcome>(std::forward<Token>(token), with_default_executor(checked_begin, first));
    };
    // An awaitable starts only once its coroutine has suspended, too late to throw into it.
    if constexpr (requires { start().await_ready(); })
        detail::refuse_own_coroutine(services);
    return start();
}

template <class F, class... Args>
concept needs_arguments = sizeof...(Args) > 0 && !callable<F> && std::is_invocable_v<F, Args...>;

// Who hears that a task was refused.
enum class on_refusal : unsigned char { call_handler, settle_future };

} // namespace detail

/// The base of executor_service and limiter, for code that works with either. It is not for deriving from: to make a
/// service of an executor of your own, give that to a limiter.
///
/// A task is any sluice::callable. One that returns `asio::awaitable<T>` is a coroutine task: its result is `T`, it is
/// active until the coroutine has ended, and it holds no thread while it is suspended.
///
/// \par Thread safety
/// Every member but the destructor may be called from any thread, task, hook or rejection handler.
///
/// \par Errors
/// An empty callable or a bad setting throws `std::invalid_argument`. A call that throws has not accepted its task and
/// has changed no setting. Inside a task, the blocking calls throw cancelled_error when that task is asked to stop.
///
/// \par Completion executor
/// Each `async_` operation completes once, on its handler's associated executor, never inside the initiating call, and
/// keeps that executor's work outstanding. If that executor's context is destroyed first, the handler is destroyed with
/// it. A handler that has none runs on a limiter's executor; for an executor_service, or a limiter on one, it runs on
/// `system_executor`. The default completion token is `asio::use_awaitable`, with which nothing starts until the result
/// is awaited.
class SLUICE_DECL task_service {
public:
    task_service(const task_service&) = delete;
    task_service& operator=(const task_service&) = delete;

    virtual ~task_service();

    /// Offers `f` with no future. Its exception goes to options::on_error. \throws what the rejection handler throws.
    template <callable F>
    void execute(F&& f) {
        offer(detail::as_task(std::forward<F>(f)));
    }

    /// The same, with a label, a priority, deadlines or a key.
    template <callable F>
    void execute(const task_options& settings, F&& f) {
        offer(detail::as_task(settings, std::forward<F>(f)), settings, detail::on_refusal::call_handler);
    }

    /// Offers `f`. \throws what the rejection handler throws.
    template <callable F>
    future<result_t<F>> submit(F&& f) {
        return submit(task_options{}, std::forward<F>(f));
    }

    /// The same, with a label, a priority, deadlines or a key.
    template <callable F>
    future<result_t<F>> submit(const task_options& settings, F&& f) {
        return offer_for_future(settings, std::forward<F>(f), detail::on_refusal::call_handler);
    }

    /// Offers `f`, which returns nothing; the future gives `result` once it has run.
    template <callable F, std::move_constructible T>
    requires std::is_void_v<result_t<F>> future<T> submit(F&& f, T result) {
        detail::require_target<std::decay_t<F>>(f);
        if constexpr (detail::task_or_reference<F>) {
            if (detail::holds_coroutine(f))
                return submit(detail::as_coroutine(std::forward<F>(f)), std::move(result));
        }
        if constexpr (detail::coroutine_callable<F>) {
            return submit([f = std::forward<F>(f), result = std::move(result)]() mutable -> boost::asio::awaitable<T> {
                co_await detail::checked(detail::call(f));
                co_return std::move(result);
            });
        } else {
            return submit([f = std::forward<F>(f), result = std::move(result)]() mutable {
                detail::call(f);
                return std::move(result);
            });
        }
    }

    /// \cond
    template <class... Args, detail::needs_arguments<Args...> F>
    SLUICE_SLIP("a task takes no arguments: write submit([=] { return f(args...); })")
    void submit(F&&, Args&&...);
    template <class... Args, detail::needs_arguments<Args...> F>
    SLUICE_SLIP("a task takes no arguments: pass a named lambda that calls f(args...)")
    void async_submit(F&&, Args&&...);
    /// \endcond

    /// Offers `f` without the rejection handler: if it is refused, the future has settled with the reason.
    template <callable F>
    future<result_t<F>> try_submit(F&& f) {
        return try_submit(task_options{}, std::forward<F>(f));
    }

    /// The same, with a label, a priority, deadlines or a key.
    template <callable F>
    future<result_t<F>> try_submit(const task_options& settings, F&& f) {
        return offer_for_future(settings, std::forward<F>(f), detail::on_refusal::settle_future);
    }

    /// Offers each callable and waits for all. After `timeout` the unfinished ones are cancelled. It returns, or
    /// throws, only when every body that started has returned. An rvalue container is consumed; others are left whole.
    /// \returns settled futures, in the order of `range`.
    template <callable_range Range>
    std::vector<future<range_result_t<Range>>> invoke_all(Range&& range, duration timeout = duration::never()) {
        detail::bulk<range_result_t<Range>> all(std::in_place, std::forward<Range>(range));
        detail::run_all(*parts_, all.jobs, timeout);
        return std::move(all.futures);
    }

    /// Offers each callable, returns the first success and cancels the rest, under the rules of invoke_all().
    /// \throws the last one's exception if all fail, timeout_error after `timeout`, and `std::invalid_argument` if
    /// `range` is empty.
    template <callable_range Range>
    range_result_t<Range> invoke_any(Range&& range, duration timeout = duration::never()) {
        detail::bulk<range_result_t<Range>> all(std::in_place, std::forward<Range>(range));
        return std::move(all.futures[detail::run_any(*parts_, all.jobs, timeout)]).get();
    }

    /// Offers `f`, and completes with `void(std::exception_ptr, T)`, as `co_spawn` does, when `f` has returned or will
    /// never run. It never blocks, runs `f` on the caller or calls the rejection handler.
    ///
    /// \par Cancellation
    /// Any type withdraws a queued task, with cancelled_error. Terminal and partial ask a running one to stop; its own
    /// result is delivered.
    template <offloadable F,
              boost::asio::completion_token_for<result_signature<result_t<F>>> Token = boost::asio::use_awaitable_t<>>
    auto async_submit(F&& f, Token&& token = {}) {
        return async_submit(task_options{}, std::forward<F>(f), std::forward<Token>(token));
    }

    /// The same, with a label, a priority, a key or deadlines, which count from the start of the operation.
    template <std::convertible_to<task_options> Settings = task_options, offloadable F,
              boost::asio::completion_token_for<result_signature<result_t<F>>> Token = boost::asio::use_awaitable_t<>>
    auto async_submit(const Settings& settings, F&& f, Token&& token = {}) {
        // `Settings` is checked first, so that the handler of a call with no settings is never tried out as a task.
        using result = std::remove_cvref_t<result_t<F>>;
        detail::require_target<std::decay_t<F>>(f);
        check(settings);
        auto begin = [this, own = detail::owned_task_options(settings)](const auto&, auto&& body) {
            detail::job_ptr j = detail::make_job<result>(std::forward<decltype(body)>(body));
            offer_awaited(*j, own.view());
            return j;
        };
        return detail::async_result_operation<detail::result_outcome<result>>(
            std::forward<Token>(token), with_awaited_executor(std::move(begin)), std::decay_t<F>(std::forward<F>(f)));
    }

    /// Waits for room without blocking a thread, and completes with `void(error_code)` when `f` is admitted. Waiters
    /// are served in order, and no new task overtakes them. Past options::max_waiters it fails with errc::queue_full.
    ///
    /// \par Cancellation
    /// Any type drops `f`, if it is still waiting, with `asio::error::operation_aborted`.
    template <callable F,
              boost::asio::completion_token_for<void(boost::system::error_code)> Token = boost::asio::use_awaitable_t<>>
    auto async_post(F&& f, Token&& token = {}) {
        detail::require_target<std::decay_t<F>>(f);
        auto begin = [this](const auto&, auto&& body) {
            return offer_when_room(detail::as_task(std::forward<decltype(body)>(body)));
        };
        return detail::async_job_operation<detail::admission_outcome>(
            std::forward<Token>(token), with_awaited_executor(begin), std::decay_t<F>(std::forward<F>(f)));
    }

    /// Refuses new tasks from now on. The service terminates once its tasks are done; an executor_service also waits
    /// for its continuations, pending I/O and work guards. It does not wait.
    void shutdown();

    /// Refuses new tasks, and asks the running ones to stop. An executor_service abandons its continuations as soon as
    /// no coroutine task is active. It does not wait. \returns the tasks that had not started, in queue order.
    std::vector<task> shutdown_now();

    /// Whether shutdown() or shutdown_now() has been called.
    bool is_shutdown() const noexcept;

    /// Whether the shutdown is complete.
    bool is_terminated() const noexcept;

    /// Waits up to `timeout`. \returns is_terminated().
    /// \throws deadlock_error on a thread that termination would wait for, such as a worker.
    bool await_termination(duration timeout = duration::never());

    /// Waits until no task is left, accepting tasks meanwhile, and then shuts down and awaits termination. As with
    /// Asio's `join()`, an executor_service also waits for its continuations, pending I/O and work guards, and for
    /// those handlers of async_submit() and async_post() that have no executor. Periodic tasks do not count.
    /// \throws deadlock_error on a thread that it would wait for.
    void join();

    /// Completes with `void(error_code)` once shutdown() or shutdown_now() has been called. This is how an idle
    /// connection learns to close.
    ///
    /// \par Cancellation
    /// Any type ends the wait with `asio::error::operation_aborted`.
    template <boost::asio::completion_token_for<void(boost::system::error_code)> Token = boost::asio::use_awaitable_t<>>
    auto async_await_shutdown(Token&& token = {}) {
        return detail::async_job_operation<detail::settled_outcome>( // it may start after the service has gone
            std::forward<Token>(token),
            detail::with_default_executor(
                [event = shutdown_event()](const auto&) { return event; },
                [parts = std::weak_ptr(parts_)] { return default_executor_of(parts.lock().get()); }));
    }

    /// Completes with `void(error_code)` when the service has terminated.
    /// \throws deadlock_error if the handler would run on this service.
    ///
    /// \par Cancellation
    /// Any type ends the wait with `asio::error::operation_aborted`.
    template <boost::asio::completion_token_for<void(boost::system::error_code)> Token = boost::asio::use_awaitable_t<>>
    auto async_await_termination(Token&& token = {}) {
        return detail::await_end<detail::settled_outcome>(std::array{this}, std::forward<Token>(token),
                                                          [this] { return termination_event(); });
    }

    /// Calls shutdown(), and completes with `void(drain_report)` when the service has terminated, or when `grace` has
    /// passed and it has called shutdown_now(). \throws deadlock_error if the handler would run on this service.
    ///
    /// \par Cancellation
    /// Any type ends the wait with a report that is not clean. Nothing is dropped, and the shutdown goes on.
    template <boost::asio::completion_token_for<void(drain_report)> Token = boost::asio::use_awaitable_t<>>
    auto async_drain(duration grace, Token&& token = {}) {
        return detail::await_end<detail::value_outcome<drain_report>>(std::array{this}, std::forward<Token>(token),
                                                                      [this, grace] { return drain(grace); });
    }

    /// Waits until no task or continuation is queued or active. Pending I/O and later schedules do not count, and the
    /// service stays usable. \throws deadlock_error on a thread that it would wait for.
    void wait_idle();

    /// Takes the oldest task out of the queue, if it has any: on a priority queue the oldest of the lowest priority,
    /// and among keys the oldest of the key that has the most.
    std::optional<task> evict_oldest();

    /// Changes the capacity of a bounded, lock-free or priority queue. Lowering it drops nothing, and raising it admits
    /// waiters. \throws std::invalid_argument for another kind of queue, or a capacity below 1.
    void set_queue_capacity(count capacity);

    /// The name given, or one made up, such as `pool-1`.
    const std::string& name() const noexcept;

    /// The counters.
    statistics stats() const;

    /// How long tasks wait and run; empty without options::timings.
    std::optional<task_timings> timings() const;

    /// \cond
    void execute(detail::called_coroutine);
    void execute(const task_options&, detail::called_coroutine);
    void submit(detail::called_coroutine);
    void submit(const task_options&, detail::called_coroutine);
    void try_submit(detail::called_coroutine);
    void try_submit(const task_options&, detail::called_coroutine);
    void async_submit(detail::called_coroutine, auto&&...);
    void async_submit(const task_options&, detail::called_coroutine, auto&&...);
    void async_post(detail::called_coroutine, auto&&...);

    friend detail::service_parts& parts_of(task_service& s) noexcept { return *s.parts_; }
    /// \endcond

private:
    friend class executor_service;
    friend class limiter;
    friend class retrier;

    task_service() noexcept = default;

    template <class F>
    future<result_t<F>> offer_for_future(const task_options& settings, F&& f, detail::on_refusal refusal) {
        detail::job_ptr j = detail::make_job<result_t<F>>(std::forward<F>(f));
        task t = detail::to_first_task(*j);
        auto result = detail::future_access::make<future<result_t<F>>>(std::move(j));
        offer(std::move(t), settings, refusal);
        return result;
    }

    template <class Begin>
    auto with_default_executor(Begin begin) {
        return detail::with_default_executor(std::move(begin), [this] { return default_executor_of(parts_.get()); });
    }

    template <class Begin>
    auto with_awaited_executor(Begin begin) {
        return detail::with_default_executor(std::move(begin), [this] { return awaited_executor_of(*parts_); });
    }

    void check(const task_options& settings) const;
    void offer(task&& t);
    void offer(task&& t, const task_options& settings, detail::on_refusal refusal);
    void offer_awaited(detail::job& j, const task_options& settings);
    detail::job_ptr offer_when_room(task t);
    detail::job_ptr shutdown_event() const;
    detail::job_ptr termination_event() const;
    detail::job_ptr drain(duration grace);

    std::shared_ptr<detail::service_parts> parts_;
};

} // namespace sluice
