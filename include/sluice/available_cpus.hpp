#pragma once

/// \file
/// How many CPUs the process may use.

#include <sluice/detail/config.hpp>

#include <cstddef>

namespace sluice {

/// The CPUs in the calling thread's affinity mask, capped by the cgroup CPU quota (v1 or v2, rounded up). At least 1.
/// On Windows it is the process's affinity, capped by its job's CPU rate.
SLUICE_DECL std::size_t available_cpus();

} // namespace sluice
