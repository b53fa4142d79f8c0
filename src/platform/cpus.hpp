#pragma once

// The CPUs that threads may use.

#include <array>
#include <cstddef>
#include <optional>
#include <string>

namespace sluice::detail::platform {

// A bit for each of up to 8192 CPUs. It is empty if the system would not say. A new thread inherits its creator's.
using cpu_mask = std::array<unsigned long, 1024 / sizeof(unsigned long)>;

cpu_mask affinity_of_this_thread() noexcept;
cpu_mask affinity_of_process() noexcept;
// If those CPUs have been taken away, it does nothing.
void set_affinity(const cpu_mask& cpus) noexcept;
std::size_t count_of(const cpu_mask& cpus) noexcept;

// Binds the calling thread to one of the CPUs that it may run on, counting round them. Throws std::system_error.
void pin_this_thread(std::size_t position);

// The most CPU time that the process may use, in whole CPUs.
std::optional<std::size_t> cpu_quota();

// The tightest CPU quota, in whole CPUs, on a process's cgroup and those of its ancestors that are mounted. `process`
// is the folder that holds its `cgroup` and `mountinfo` files, such as /proc/self.
std::optional<std::size_t> cgroup_cpu_limit(const std::string& process);

} // namespace sluice::detail::platform
