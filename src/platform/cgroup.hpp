#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace sluice::detail::platform {

// The tightest CPU quota, in whole CPUs, on a process's cgroup and those of its ancestors that are mounted. `process`
// is the folder that holds its `cgroup` and `mountinfo` files, such as /proc/self.
std::optional<std::size_t> cgroup_cpu_limit(const std::string& process);

} // namespace sluice::detail::platform
