#include "platform/system.hpp"

#ifdef SLUICE_LINUX_CALLS

#include "platform/wait.hpp"

#include <algorithm>
#include <cerrno>
#include <ctime>

#include <linux/futex.h>
#include <linux/time_types.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace sluice::detail::platform {

// Linux looks a private futex up in a table sized for the CPUs and not for the threads. With a thousand asleep, that
// search is most of a wake-up. So this futex is not marked private.
bool wait_while_zero(std::atomic<std::uint32_t>& word, std::chrono::steady_clock::time_point deadline) noexcept {
    using namespace std::chrono;
    const auto since_epoch = std::max(deadline.time_since_epoch(), {}); // the kernel refuses a negative time
    // A 32-bit count of seconds ends 68 years after boot, so a later deadline means never.
    const bool has_deadline = since_epoch < years(68);
    // The kernel's own type: on a 32-bit system, the C library's timespec may be wider.
    const __kernel_old_timespec until{.tv_sec = static_cast<long>(since_epoch / 1s),
                                      .tv_nsec = static_cast<long>(since_epoch % 1s / 1ns)};
    const auto* const limit = has_deadline ? &until : nullptr;
    return syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, 0, limit, nullptr, FUTEX_BITSET_MATCH_ANY) == 0 ||
           errno != ETIMEDOUT;
}

void wake_waiter(std::atomic<std::uint32_t>& word) noexcept {
    syscall(SYS_futex, &word, FUTEX_WAKE, 1);
}

void make_waits_punctual() noexcept {
    prctl(PR_SET_TIMERSLACK, 1UL); // the default is 50 microseconds
}

long coarse_clock_tick() noexcept {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_nsec;
}

} // namespace sluice::detail::platform

#endif
