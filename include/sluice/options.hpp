#pragma once

/// \file
/// A service's settings.

#include <sluice/carry.hpp>
#include <sluice/queue.hpp>
#include <sluice/reject.hpp>
#include <sluice/shedding.hpp>

#include <string>
#include <thread>

namespace sluice {

/// When a service that has its core threads starts more.
enum class growth {
    queue_first,  ///< Java's rule: only when the queue is full.
    threads_first ///< Whenever no worker is idle; tasks are queued only at the maximum size.
};

/// Makes a joinable thread that calls `body`. Throwing, or returning an empty thread, means that none could start.
using thread_factory = std::function<std::thread(std::string name, std::function<void()> body)>;

/// The settings of an executor_service. Hooks run with no lock held, and what they throw goes to `on_error`.
struct options {
    /// Threads are named `name-1`, `name-2` and so on. Empty means `pool-N`.
    std::string name = {};
    /// Workers kept even when idle. Unset means the lesser of available_cpus() and `max_threads`.
    std::optional<count> core_threads = {};
    /// The most workers. Unset means `core_threads`, but at least 1.
    std::optional<count> max_threads = {};
    /// How long a surplus worker stays idle before it leaves.
    duration keep_alive = std::chrono::seconds(60);
    /// Whether core workers leave after `keep_alive` too.
    bool allow_core_timeout = false;
    /// When to grow past the core size.
    sluice::growth growth = sluice::growth::queue_first;
    /// Where tasks wait.
    sluice::queue queue = sluice::queue::unbounded();
    /// What happens to a task that cannot be accepted.
    rejection_handler on_reject = reject::abort;
    /// Gets the exceptions of tasks that have no future, continuations, hooks and the thread factory. Unset prints them
    /// to stderr.
    error_handler on_error = {};
    /// Starts each worker. Unset starts one of the system's threads, with `stack_size`.
    sluice::thread_factory thread_factory = {};
    /// Runs on each worker before its first task.
    std::function<void()> on_thread_start = {};
    /// Runs on each worker as it leaves.
    std::function<void()> on_thread_stop = {};
    /// Runs on the worker before each task. If it throws, the task fails with that exception, unrun.
    std::function<void(std::string_view label)> before_task = {};
    /// Runs on the worker after each task. It gets the task's exception only if the task has no future.
    std::function<void(std::string_view label, std::exception_ptr)> after_task = {};
    /// Runs once, on the thread that completes the shutdown, before waiters are released.
    std::function<void()> on_terminated = {};
    /// The most `async_post` calls that may wait for room.
    count max_waiters = 1024;
    /// Whether to measure queue wait and run time, for `timings()`, `workers()` and prometheus_text().
    bool timings = false;
    /// How long a task may run before `on_slow_task` hears of it. Set both or neither.
    duration slow_task_after = duration::never();
    /// Called once for each task that is still running after `slow_task_after`. It runs on a helper thread.
    std::function<void(std::string_view label)> on_slow_task = {};
    /// Whether the sizes and the keep-alive may be changed later. If not, trying throws `std::invalid_argument`.
    bool resizable = true;
    /// The size of each worker's stack in bytes; 0 is the system's, but at least 1 MiB. It cannot be set together with
    /// `thread_factory`.
    count stack_size = 0;
    /// Gets the exception of a task whose future went without anyone reading that. Unset means `on_error`. Once the
    /// service has been destroyed, such an exception is printed to stderr.
    error_handler on_unobserved = {};
    /// Drops stale tasks under lasting overload. Unset drops none.
    std::optional<shedding> shed = {};
    /// What each task takes along from the thread that offers it: see sluice::carry().
    context_carrier context = {};

    /// Java's fixed pool: `threads` workers and an unbounded queue.
    static options fixed(count threads) {
        return {.core_threads = threads, .max_threads = threads, .keep_alive = duration()};
    }

    /// Java's cached pool: a worker for every task, which leaves after a minute without one.
    static options cached() { return {.core_threads = 0, .max_threads = INT32_MAX, .queue = sluice::queue::handoff()}; }

    /// One worker for good, so tasks run one at a time in the order of submission.
    static options single() {
        return {.core_threads = 1, .max_threads = 1, .keep_alive = duration(), .resizable = false};
    }
};

} // namespace sluice
