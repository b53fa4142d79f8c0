#include "platform/cpus.hpp"

#ifdef SLUICE_POSIX

#include <bit>
#include <cerrno>
#include <limits>
#include <system_error>

#include <unistd.h>
#ifdef SLUICE_LINUX
#include <sched.h>
#elif defined(SLUICE_FREEBSD)
#include <sys/param.h>

#include <sys/cpuset.h>
#endif

namespace sluice::detail::platform {
namespace {

enum class affinity_owner { thread, process };

#ifdef SLUICE_LINUX
void read_affinity(affinity_owner whose, cpu_mask& cpus) noexcept {
    sched_getaffinity(whose == affinity_owner::process ? getpid() : 0, sizeof cpus,
                      reinterpret_cast<cpu_set_t*>(&cpus));
}

bool write_affinity(const cpu_mask& cpus) noexcept {
    return sched_setaffinity(0, sizeof cpus, reinterpret_cast<const cpu_set_t*>(&cpus)) == 0;
}
#elif defined(SLUICE_FREEBSD)
// Older kernels refuse a mask that is much longer than their own.
static_assert(sizeof(cpuset_t) <= sizeof(cpu_mask));

void read_affinity(affinity_owner whose, cpu_mask& cpus) noexcept {
    cpuset_getaffinity(CPU_LEVEL_WHICH, whose == affinity_owner::process ? CPU_WHICH_PID : CPU_WHICH_TID, -1,
                       sizeof(cpuset_t), reinterpret_cast<cpuset_t*>(&cpus));
}

bool write_affinity(const cpu_mask& cpus) noexcept {
    return cpuset_setaffinity(CPU_LEVEL_WHICH, CPU_WHICH_TID, -1, sizeof(cpuset_t),
                              reinterpret_cast<const cpuset_t*>(&cpus)) == 0;
}
#else
void read_affinity(affinity_owner, cpu_mask&) noexcept {}

bool write_affinity(const cpu_mask&) noexcept {
    errno = ENOTSUP;
    return false;
}
#endif

std::size_t count_of(const cpu_mask& cpus) noexcept {
    std::size_t count = 0;
    for (const unsigned long word : cpus)
        count += static_cast<std::size_t>(std::popcount(word));
    return count;
}

} // namespace

cpu_mask affinity_of_this_thread() noexcept {
    cpu_mask cpus{};
    read_affinity(affinity_owner::thread, cpus);
    return cpus;
}

cpu_mask affinity_of_process() noexcept {
    cpu_mask cpus{};
    read_affinity(affinity_owner::process, cpus);
    return cpus;
}

void set_affinity(const cpu_mask& cpus) noexcept {
    write_affinity(cpus);
}

std::size_t allowed_cpus() noexcept {
    return count_of(affinity_of_this_thread());
}

void pin_this_thread(std::size_t position) {
    constexpr std::size_t bits = std::numeric_limits<unsigned long>::digits;
    if (const cpu_mask allowed = affinity_of_this_thread(); count_of(allowed) > 0) {
        position %= count_of(allowed);
        std::size_t cpu = 0;
        while ((allowed[cpu / bits] >> cpu % bits & 1) == 0 || position-- > 0)
            ++cpu;
        cpu_mask chosen{};
        chosen[cpu / bits] = 1UL << cpu % bits;
        if (write_affinity(chosen))
            return;
    }
    throw std::system_error(errno, std::generic_category(), "sluice: a thread could not be pinned to a CPU");
}

std::optional<std::size_t> cpu_quota() {
#ifdef SLUICE_LINUX
    return cgroup_cpu_limit("/proc/self");
#else
    return std::nullopt;
#endif
}

} // namespace sluice::detail::platform

#endif
