#pragma once

#include "task/task_frame.hpp"

namespace sluice::detail {

// What came of a waiter's attempt to run the job that it waits for.
struct help_result {
    bool ran = false;
    bool lacks_stack = false; // it should block inside a task_runner::blocked_worker
    time_point retry_at = never;
};

// For a thread that is about to wait for `j` with no time limit: runs `j` here if that is allowed, passing on a request
// on `stop`. Throws deadlock_error if the wait could never end.
help_result help_with(job& j, const std::stop_token& stop);

} // namespace sluice::detail
