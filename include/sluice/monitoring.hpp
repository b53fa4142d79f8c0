#pragma once

/// \file
/// What a service reports beyond its counters.

#include <sluice/histogram.hpp>

#include <optional>
#include <string>

namespace sluice {

/// How long tasks wait and run, on a service with options::timings.
struct task_timings {
    histogram queue_wait;                     ///< From submission, or a scheduled run's due time, to the start.
    histogram run_time;                       ///< From the start to the end, hooks included.
    std::chrono::nanoseconds oldest_queued{}; ///< The age of the oldest task in the queue; zero if there is none.
};

/// What one worker is doing.
struct worker_status {
    std::string name;                                    ///< The thread's name.
    bool busy = false;                                   ///< Whether it is running a task.
    std::string label;                                   ///< That task's label, if it has one.
    std::optional<std::chrono::nanoseconds> running_for; ///< For how long, with options::timings.
};

} // namespace sluice
