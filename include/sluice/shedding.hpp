#pragma once

/// \file
/// Dropping stale tasks under lasting overload.

#include <sluice/duration.hpp>

namespace sluice {

/// A value for options::shed. A burst that clears within `interval` loses nothing. Once waits have stayed above
/// `target` for that long, tasks older than `target` are dropped with errc::expired, until a whole `interval` passes
/// with nothing dropped. The tasks of each key and priority are judged by their own waits.
struct shedding {
    duration target = std::chrono::milliseconds(5);     ///< The longest wait that is acceptable for long.
    duration interval = std::chrono::milliseconds(100); ///< How long a burst may last.
};

} // namespace sluice
