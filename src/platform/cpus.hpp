#pragma once

// The CPUs that threads may use.

#include "platform/system.hpp"

#include <array>
#include <cstddef>
#include <optional>
#include <string>

namespace sluice::detail::platform {

// What a new thread inherits from its creator: a bit for each of up to 8192 CPUs. It is empty if the system would not
// say, and on Windows and macOS, where a thread inherits none.
using cpu_mask = std::array<unsigned long, 1024 / sizeof(unsigned long)>;

cpu_mask affinity_of_this_thread() noexcept;
cpu_mask affinity_of_process() noexcept;
// If those CPUs have been taken away, it does nothing.
void set_affinity(const cpu_mask& cpus) noexcept;

// How many CPUs a thread that the caller starts may run on, or 0 if the system sets no limit.
std::size_t allowed_cpus() noexcept;

#ifdef SLUICE_MACOS
inline constexpr bool can_pin_threads = false;
#else
inline constexpr bool can_pin_threads = true;
#endif

// Binds the calling thread to one of the CPUs that it may run on, counting round them. Throws std::system_error.
void pin_this_thread(std::size_t position);

// The most CPU time that the process may use, in whole CPUs.
std::optional<std::size_t> cpu_quota();

// The tightest CPU quota, in whole CPUs, on a process's cgroup and those of its ancestors that are mounted. `process`
// is the folder that holds its `cgroup` and `mountinfo` files, such as /proc/self.
std::optional<std::size_t> cgroup_cpu_limit(const std::string& process);

} // namespace sluice::detail::platform
