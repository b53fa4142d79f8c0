#include <sluice/available_cpus.hpp>

#include "core/cgroup.hpp"

#include <algorithm>
#include <array>
#include <thread>

#include <sched.h>

namespace sluice {

std::size_t available_cpus() {
    std::array<cpu_set_t, 8> mask{}; // room for the 8192 CPUs that Linux can have
    const std::size_t cpus = sched_getaffinity(0, sizeof mask, mask.data()) == 0
                                 ? static_cast<std::size_t>(CPU_COUNT_S(sizeof mask, mask.data()))
                                 : std::thread::hardware_concurrency();
    const auto limit = detail::cgroup_cpu_limit("/proc/self");
    return std::max<std::size_t>(1, std::min(cpus, limit.value_or(cpus)));
}

} // namespace sluice
