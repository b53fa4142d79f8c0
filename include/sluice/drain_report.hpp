#pragma once

/// \file
/// The result of `async_drain`.

#include <sluice/detail/config.hpp>

#include <string>
#include <vector>

namespace sluice {

/// How a shutdown with a deadline ended.
struct drain_report {
    bool clean = false; ///< The service terminated within the grace period.
    /// Queued tasks and waiting clients dropped when the grace period ended, and a scheduler's one-shot tasks whose
    /// time had not come.
    std::size_t dropped = 0;
    std::vector<std::string> still_running = {}; ///< The label of each task running then; empty if it has none.
};

} // namespace sluice
