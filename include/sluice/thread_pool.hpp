#pragma once

/// \file
/// The drop-in replacement for `asio::thread_pool`.

#include <sluice/count.hpp>
#include <sluice/detail/pool_executor.hpp>
#include <sluice/statistics.hpp>
#include <sluice/thread_pool_options.hpp>

#if BOOST_VERSION >= 108700
#include <boost/asio/config.hpp>
#endif

#include <string>

namespace sluice {

/// `asio::thread_pool` by a change of type name: a fixed number of threads that never refuse work, and that run the
/// reactor themselves. Handlers start in the order in which they were posted, unless order::any is chosen.
///
/// \par Thread safety
/// Every member but the destructor may be called from any thread.
class SLUICE_DECL thread_pool : public boost::asio::execution_context {
public:
    /// The pool's executor, with a given allocator and properties.
    template <class Allocator, unsigned Bits>
    using basic_executor_type = SLUICE_UNSPECIFIED(detail::pool_executor<thread_pool, Allocator, Bits>);

    /// The pool's executor. It has every property and member of `asio::thread_pool::executor_type`.
    using executor_type = basic_executor_type<std::allocator<void>, 0>;

    /// Starts twice as many threads as the hardware has, as Asio does.
    thread_pool();

    /// Starts `threads` threads, named `name-1`, `name-2` and so on. A task's exception goes to `on_error`; without
    /// one it ends in `std::terminate`.
    /// \throws std::invalid_argument if `threads` is negative, `std::out_of_range` if it is 2^31 or more, and
    /// `std::system_error` if a thread cannot start.
    explicit thread_pool(count threads, std::string name = {}, error_handler on_error = {});

    /// Starts the threads that `settings` describes.
    /// \throws what the constructor above does, and `std::invalid_argument` for a bad `order` or `stack_size`.
    explicit thread_pool(thread_pool_options settings);

    /// stop(), then join(). Tasks that have not run are destroyed. A task of the pool may call it, but one in a
    /// strand only by way of `exit()`.
    ~thread_pool();

    /// The pool's executor.
    executor_type get_executor() noexcept { return executor_type(engine_); }

    /// The same as get_executor().
    executor_type executor() noexcept { return get_executor(); }

    /// Makes the threads leave as soon as their current tasks return. It does not wait. The future of each task that
    /// will now never run settles with errc::shut_down.
    void stop();

    /// Lends the calling thread to the pool until the pool is stopped, or joined and out of work.
    void attach();

    /// Waits until the pool is stopped or has no more work, pending I/O and work guards included, and its threads have
    /// ended. \throws deadlock_error on one of the pool's threads.
    void join();

    /// The same as join().
    void wait() { join(); }

    /// Waits until no task is queued or running, or the pool has stopped. Pending I/O does not count, and the pool
    /// stays usable. \throws deadlock_error on one of the pool's threads.
    void wait_idle();

    /// The pool's counters. Every handler counts as a task, except one that `dispatch` ran inline. So does a
    /// socket's becoming ready, if it completes no operation.
    statistics stats() const;

    /// The name given, or `pool-N`.
    const std::string& name() const noexcept;

#if BOOST_VERSION >= 108700
    /// Makes `services` first (Boost 1.87 and later).
    thread_pool(count threads, const service_maker& services) : execution_context(services) {
        start({.threads = threads});
    }
#endif
#if BOOST_VERSION >= 108900
    /// Allocates Asio's services with `alloc` (Boost 1.89 and later).
    template <class Allocator>
    thread_pool(std::allocator_arg_t, const Allocator& alloc, count threads = default_size())
        : execution_context(std::allocator_arg, alloc) {
        start({.threads = threads});
    }

    /// Allocates Asio's services with `alloc`, and makes `services` first (Boost 1.89 and later).
    template <class Allocator>
    thread_pool(std::allocator_arg_t, const Allocator& alloc, count threads, const service_maker& services)
        : execution_context(std::allocator_arg, alloc, services) {
        start({.threads = threads});
    }
#endif

private:
    static std::size_t default_size() noexcept;
    void start(thread_pool_options settings);
    void tear_down() noexcept;

    std::shared_ptr<detail::pool_core> core_;
    detail::engine_ref engine_;
};

} // namespace sluice
