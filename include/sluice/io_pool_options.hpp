#pragma once

/// \file
/// An io_pool's settings.

#include <sluice/count.hpp>
#include <sluice/error.hpp>

#include <functional>
#include <optional>
#include <string>

namespace sluice {

/// The settings of an io_pool. Hooks run with no lock held, and what they throw is treated as a handler's exception.
struct io_pool_options {
    /// Threads and loops are named `name-1`, `name-2` and so on. Empty means `io`.
    std::string name = {};
    /// The number of `io_context`s. Unset means available_cpus().
    std::optional<count> loops = {};
    /// The number of threads that run each loop. With one, the handlers of a loop need no strand.
    count threads_per_loop = 1;
    /// Gets what a handler throws, on that handler's thread, and the loop carries on. If it is unset, the exception
    /// stops the pool and io_pool::join() rethrows it.
    error_handler on_error = {};
    /// Runs on each thread before its first handler.
    std::function<void()> on_thread_start = {};
    /// Runs on each thread as it leaves.
    std::function<void()> on_thread_stop = {};
    /// The size of each thread's stack, in bytes. 0 is the system's, but at least 1 MiB.
    count stack_size = 0;
    /// Whether to bind each thread to one CPU. The threads take in turn the CPUs that the pool's maker may run on.
    /// macOS cannot, so there it throws `std::invalid_argument`.
    bool pin_threads = false;
};

} // namespace sluice
