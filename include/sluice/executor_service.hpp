#pragma once

/// \file
/// Java's `ThreadPoolExecutor` as an Asio execution context.

#include <sluice/concepts.hpp> // first, which keeps the error for a wrong callable short
#include <sluice/detail/gate.hpp>
#include <sluice/options.hpp>
#include <sluice/task_service.hpp>

namespace sluice {

/// A pool that grows, bounds its queue, refuses new work and shuts down in order.
///
/// A task goes to a new worker while there are fewer than the core size; else into the queue; else to a new worker up
/// to the maximum; else to the rejection handler. Continuations (I/O completions, strands, coroutines, `asio::defer`)
/// are never refused.
class SLUICE_DECL executor_service : public boost::asio::execution_context, public task_service {
public:
    /// The gate: `asio::post` and `asio::dispatch` of a callable on it are subject to the rejection handler. A strand,
    /// an `any_io_executor`, a socket or a coroutine made from it carries io_executor() instead.
    using executor_type = SLUICE_UNSPECIFIED(detail::gate);

    /// An ordinary executor, with the properties of thread_pool::executor_type. What it runs is a continuation.
    using io_executor_type = SLUICE_UNSPECIFIED(detail::service_executor);

    /// A service with the default options.
    executor_service() : executor_service(options{}) {}

    /// Starts no thread yet. \throws std::invalid_argument naming the field that is wrong.
    explicit executor_service(options settings);

    /// \cond
    explicit executor_service(std::initializer_list<detail::no_value>) : executor_service() {} // for `svc({})`
    template <std::integral Threads>
    SLUICE_SLIP("a service takes options: write executor_service svc({.core_threads = 4})")
    explicit executor_service(Threads);
    // It is volatile so that g++ 12 does not try to reach it, through the line above, from `{.core_threads = 4}`.
    executor_service(const volatile executor_service&) = delete;
    /// \endcond

    /// Refuses new work, runs the accepted tasks, then abandons continuations and pending I/O. It asks coroutine tasks
    /// to stop, those of its limiters too, and waits for that. As join() does, it waits for the handlers that have no
    /// executor. A task of the service may call it, except in a strand or a coroutine; a hook may not.
    ~executor_service() override;

    using task_service::shutdown;

    /// The executor that may refuse.
    executor_type get_executor() noexcept { return executor_type(engine_); }

    /// The executor that never refuses.
    io_executor_type io_executor() noexcept { return io_executor_type(engine_); }

    /// Starts an idle worker if there are fewer than the core size. \returns whether it did.
    bool prestart_core_thread();

    /// Starts workers up to the core size. \returns how many.
    std::size_t prestart_all_core_threads();

    /// Sets the core size, from 0 to max_threads(). Raising it starts workers for the tasks that are queued; after
    /// lowering it, the surplus leaves by keep-alive.
    void set_core_threads(count threads);

    /// Sets the maximum size, at least core_threads() and 1. The surplus leaves as soon as it is between tasks. A
    /// service that grows on demand starts workers for its backlog at once.
    void set_max_threads(count threads);

    /// Sets both sizes in one step, in either direction.
    void resize(count core, count max);

    /// Sets how long a surplus worker stays idle. It must not be negative, nor zero while core workers may time out.
    void set_keep_alive(duration keep_alive);

    /// Sets whether core workers time out too.
    void allow_core_timeout(bool allow);

    std::size_t core_threads() const;            ///< The core size.
    std::size_t max_threads() const;             ///< The maximum size.
    std::chrono::nanoseconds keep_alive() const; ///< How long a surplus worker stays idle.
    bool allow_core_timeout() const;             ///< Whether core workers time out too.

    /// What each worker is running.
    std::vector<worker_status> workers() const;

private:
    friend class scheduled_executor_service;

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
