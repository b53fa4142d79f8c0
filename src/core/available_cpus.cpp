#include <sluice/available_cpus.hpp>

#include "core/cgroup.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <thread>

#include <sched.h>

namespace sluice {
namespace {

// No limit is written "max" in version 2 and "-1" in version 1; neither reads as a positive number.
std::optional<std::size_t> quota_in(const std::string& directory, bool version_2) {
    long long quota = 0;
    long long period = 0;
    if (version_2) {
        std::ifstream(directory + "/cpu.max") >> quota >> period;
    } else {
        std::ifstream(directory + "/cpu.cfs_quota_us") >> quota;
        std::ifstream(directory + "/cpu.cfs_period_us") >> period;
    }
    if (quota <= 0 || period <= 0)
        return std::nullopt;
    return static_cast<std::size_t>((quota - 1) / period + 1);
}

} // namespace

std::optional<std::size_t> detail::cgroup_cpu_limit(const std::string& membership, const std::string& mount) {
    std::optional<std::size_t> limit;
    std::ifstream lines(membership);
    for (std::string id, controllers, path;
         std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path);) {
        if (!controllers.empty() && (',' + controllers + ',').find(",cpu,") == std::string::npos)
            continue;
        // A container sees its own group at the root of the mount, whatever the path says: walk all the way up.
        const std::string root = controllers.empty() ? mount : mount + "/cpu";
        for (std::size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
            path.resize(end);
            if (const auto here = quota_in(root + path, controllers.empty()))
                limit = std::min(*here, limit.value_or(*here));
        }
    }
    return limit;
}

std::size_t available_cpus() {
    std::array<cpu_set_t, 8> mask{}; // room for the 8192 CPUs that Linux can have
    const std::size_t cpus = sched_getaffinity(0, sizeof mask, mask.data()) == 0
                                 ? static_cast<std::size_t>(CPU_COUNT_S(sizeof mask, mask.data()))
                                 : std::thread::hardware_concurrency();
    const auto limit = detail::cgroup_cpu_limit("/proc/self/cgroup", "/sys/fs/cgroup");
    return std::max<std::size_t>(1, std::min(cpus, limit.value_or(cpus)));
}

} // namespace sluice
