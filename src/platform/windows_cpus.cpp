#include "platform/cpus.hpp"

#ifdef SLUICE_WINDOWS

#include "platform/windows.hpp"

#include <bit>
#include <system_error>

namespace sluice::detail::platform {
namespace {

// Windows deals CPUs into groups of at most 64. A process may use them all, unless it has been confined to part of one.
// This is that part, or 0.
DWORD_PTR confinement() noexcept {
    DWORD_PTR process = 0;
    DWORD_PTR group = 0;
    GetProcessAffinityMask(GetCurrentProcess(), &process, &group);
    return process == group ? 0 : process;
}

} // namespace

cpu_mask affinity_of_this_thread() noexcept {
    return {};
}

cpu_mask affinity_of_process() noexcept {
    return {};
}

void set_affinity(const cpu_mask&) noexcept {}

std::size_t allowed_cpus() noexcept {
    const DWORD_PTR part = confinement();
    return part != 0 ? static_cast<std::size_t>(std::popcount(part)) : GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

void pin_this_thread(std::size_t position) {
    position %= allowed_cpus();
    bool is_pinned = false;
    if (DWORD_PTR part = confinement(); part != 0) {
        for (; position > 0; --position)
            part &= part - 1;
        is_pinned = SetThreadAffinityMask(GetCurrentThread(), DWORD_PTR{1} << std::countr_zero(part)) != 0;
    } else {
        GROUP_AFFINITY chosen{};
        for (; position >= GetActiveProcessorCount(chosen.Group); ++chosen.Group)
            position -= GetActiveProcessorCount(chosen.Group);
        chosen.Mask = KAFFINITY{1} << position;
        is_pinned = SetThreadGroupAffinity(GetCurrentThread(), &chosen, nullptr) != 0;
    }
    if (!is_pinned) {
        throw std::system_error(static_cast<int>(GetLastError()), std::system_category(),
                                "sluice: a thread could not be pinned to a CPU");
    }
}

// A container's limit is the hard cap of the process's job, in ten-thousandths of the machine.
std::optional<std::size_t> cpu_quota() {
    JOBOBJECT_CPU_RATE_CONTROL_INFORMATION rate{};
    QueryInformationJobObject(nullptr, JobObjectCpuRateControlInformation, &rate, sizeof rate, nullptr);
    if ((rate.ControlFlags & JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP) == 0)
        return std::nullopt;
    return (std::size_t{rate.CpuRate} * GetActiveProcessorCount(ALL_PROCESSOR_GROUPS) + 9'999) / 10'000;
}

} // namespace sluice::detail::platform

#endif
