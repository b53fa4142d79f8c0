#pragma once

/// \file
/// A thread_pool's settings.

#include <sluice/count.hpp>
#include <sluice/error.hpp>

#include <functional>
#include <optional>
#include <string>

namespace sluice {

/// The order in which a thread_pool starts its handlers.
enum class order {
    /// The order in which they were posted, as on `asio::thread_pool`.
    fifo,
    /// No promised order, but none waits for ever while others start. Each thread keeps what it posts in a queue of its
    /// own, from which idle threads steal. That is faster for fork-join work.
    any
};

/// The settings of a thread_pool. Hooks run with no lock held, and not on attached threads. What a hook throws goes to
/// `on_error`, or without one to stderr, and the thread carries on.
struct thread_pool_options {
    /// Threads are named `name-1`, `name-2` and so on. Empty means `pool-N`.
    std::string name = {};
    /// The number of threads. Unset means twice as many as the hardware has, as in Asio.
    std::optional<count> threads = {};
    /// The order in which handlers start.
    sluice::order order = sluice::order::fifo;
    /// Gets what a handler throws, on that handler's thread. If it is unset, the exception ends in `std::terminate`.
    error_handler on_error = {};
    /// Runs on each thread before its first handler.
    std::function<void()> on_thread_start = {};
    /// Runs on each thread as it leaves.
    std::function<void()> on_thread_stop = {};
    /// The size of each thread's stack, in bytes. 0 is the system's, but at least 1 MiB.
    count stack_size = 0;
};

} // namespace sluice
