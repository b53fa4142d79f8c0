#ifdef __linux__

#include "platform/cpus.hpp"

#include <cerrno>
#include <system_error>

#include <sched.h>
#include <unistd.h>

namespace sluice::detail::platform {
namespace {

cpu_set_t* native(const cpu_mask& cpus) noexcept {
    return reinterpret_cast<cpu_set_t*>(const_cast<unsigned long*>(cpus.data()));
}

cpu_mask affinity_of(pid_t thread) noexcept {
    cpu_mask cpus{};
    sched_getaffinity(thread, sizeof cpus, native(cpus));
    return cpus;
}

} // namespace

cpu_mask affinity_of_this_thread() noexcept {
    return affinity_of(0);
}

cpu_mask affinity_of_process() noexcept {
    return affinity_of(getpid());
}

void set_affinity(const cpu_mask& cpus) noexcept {
    sched_setaffinity(0, sizeof cpus, native(cpus));
}

std::size_t count_of(const cpu_mask& cpus) noexcept {
    return static_cast<std::size_t>(CPU_COUNT_S(sizeof cpus, native(cpus)));
}

void pin_this_thread(std::size_t position) {
    if (const cpu_mask allowed = affinity_of(0); count_of(allowed) > 0) {
        position %= count_of(allowed);
        std::size_t cpu = 0;
        while (!CPU_ISSET_S(cpu, sizeof allowed, native(allowed)) || position-- > 0)
            ++cpu;
        cpu_mask chosen{};
        CPU_SET_S(cpu, sizeof chosen, native(chosen));
        if (sched_setaffinity(0, sizeof chosen, native(chosen)) == 0)
            return;
    }
    throw std::system_error(errno, std::generic_category(), "sluice: a thread could not be pinned to a CPU");
}

std::optional<std::size_t> cpu_quota() {
    return cgroup_cpu_limit("/proc/self");
}

} // namespace sluice::detail::platform

#endif
