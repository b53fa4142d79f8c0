#pragma once

/// \file
/// Settings for one task.

#include <sluice/duration.hpp>

#include <optional>
#include <string_view>

namespace sluice {

/// Settings for one task. It is trivially destructible, so it is safe as a temporary in a `co_await` expression.
struct task_options {
    /// Names the task to hooks, `workers()` and drain reports. The call copies it.
    std::string_view label = {};
    /// Higher leaves the queue first. Anything but 0 is an error on a queue that has no priorities.
    int priority = 0;
    /// A task that has not started this long after submission is dropped with errc::expired.
    duration start_within = duration::never();
    /// A task that has not ended this long after submission is asked to stop, and fails with errc::timed_out.
    duration timeout = duration::never();
    /// On a limiter: tasks of one key start in order, and keys take turns. An empty key is a key like any other. The
    /// call copies it. Where keys are not supported, any but an empty one is an error.
    std::optional<std::string_view> key = {};
};

} // namespace sluice
