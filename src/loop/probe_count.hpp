#pragma once

#include <cstddef>

namespace sluice::detail {

// The probes of loop monitors that this thread has run. An io_pool does not take them for the program's work.
inline constinit thread_local std::size_t probes_run = 0;

} // namespace sluice::detail
