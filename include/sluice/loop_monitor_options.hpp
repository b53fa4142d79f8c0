#pragma once

/// \file
/// A loop_monitor's settings.

#include <sluice/duration.hpp>

#include <functional>
#include <string_view>

namespace sluice {

/// The settings of a loop_monitor.
struct loop_monitor_options {
    /// The time from one probe of a loop to the next, if the first has run by then.
    duration every = std::chrono::milliseconds(100);
    /// How long a probe may wait before its loop counts as stalled. A loop that blocks is therefore named after this
    /// time, and at most `every` more.
    duration stall_after = std::chrono::seconds(1);
    /// Gets the loop's name, once for each stall, while the stall lasts. It runs on the monitor's thread with no lock
    /// held, and no loop is probed meanwhile, so it should be brief. What it throws is printed to stderr.
    std::function<void(std::string_view name)> on_stall = {};
};

} // namespace sluice
