#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace sluice::detail {

// The tightest CPU quota, in whole CPUs, on the process's cgroup or its ancestors. `membership` is the path of
// /proc/self/cgroup and `mount` that of /sys/fs/cgroup.
std::optional<std::size_t> cgroup_cpu_limit(const std::string& membership, const std::string& mount);

} // namespace sluice::detail
