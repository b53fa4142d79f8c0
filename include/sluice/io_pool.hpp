#pragma once

/// \file
/// Several `io_context`s, and the threads that run them.

#include <sluice/io_pool_options.hpp>

#include <boost/asio/io_context.hpp>

#include <memory>

namespace sluice {

/// A fixed number of event loops, each a real `asio::io_context` with threads of its own. Nothing runs before start(),
/// and a pool runs once: when it has stopped, it cannot be started again.
///
/// The pool alone calls `run()` and `restart()` on its loops. If it has one loop, that loop's `stop()` stops the pool.
/// If it has several, a loop that is stopped by itself is restarted.
///
/// \par Thread safety
/// Every member but the destructor may be called from any thread.
class SLUICE_DECL io_pool {
public:
    /// Makes the loops, but no thread.
    /// \throws std::invalid_argument naming a setting that is out of range.
    explicit io_pool(io_pool_options settings = {});

    io_pool(const io_pool&) = delete;
    io_pool& operator=(const io_pool&) = delete;

    /// Stops the pool and waits for its threads. The handlers that have not run, on all loops, are destroyed before any
    /// loop is, so those of one loop may own the sockets of another. An exception that join() has not rethrown is
    /// printed to stderr. If a handler of the pool calls this, the loops are destroyed when that handler has returned.
    ~io_pool();

    /// The loops in turn, starting with the first.
    boost::asio::io_context& next() noexcept;

    /// The loop at `index`. \throws std::out_of_range unless `index` is less than size().
    boost::asio::io_context& operator[](std::size_t index);

    /// The number of loops.
    std::size_t size() const noexcept;

    /// The number of threads that run each loop.
    std::size_t threads_per_loop() const noexcept;

    /// The name given, or `io`.
    const std::string& name() const noexcept;

    /// Starts the threads, unless the pool has been started or stopped before. The loops then wait for work until
    /// join() or stop() is called.
    /// \throws std::system_error if a thread cannot start. The pool is then stopped.
    void start();

    /// Waits until the pool is stopped, or all loops are out of work at once, and its threads have ended. Pending I/O
    /// and work guards count as work. Before start() there is nothing to wait for, and it has no effect.
    /// \throws deadlock_error on one of the pool's threads.
    /// \throws ... the first exception that a handler threw, if there is no io_pool_options::on_error. It is thrown
    /// once.
    void join();

    /// start(), then join().
    void run();

    /// Makes the threads leave as soon as their current handlers return. It does not wait. When they have, the future
    /// of each task that will now never run settles with errc::shut_down.
    void stop();

private:
    std::shared_ptr<detail::io_pool_core> core_;
};

} // namespace sluice
