#include <sluice/detail/sync.hpp>

#include <algorithm>
#include <cerrno>
#include <thread>

#include <linux/futex.h>
#include <linux/time_types.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace sluice::detail {

// A pthread condition variable costs a second system call for each wake-up, when its waiter next releases the mutex.
// Its futex is also a private one, which Linux looks up in a table sized for the CPUs and not for the threads: with a
// thousand asleep, the search is most of a wake-up. So this futex is not marked private.
std::cv_status solo_condition::wait_until(std::unique_lock<mutex>& lock,
                                          std::chrono::steady_clock::time_point deadline) noexcept {
    using namespace std::chrono;
    const auto since_epoch = std::max(deadline.time_since_epoch(), {}); // the kernel refuses a negative time
    // A 32-bit count of seconds ends 68 years after boot. A later deadline, such as wait() gives, means never.
    const bool has_deadline = since_epoch < years(68);
    // The kernel's own type: on a 32-bit system, the C library's timespec may be wider.
    const __kernel_old_timespec until{.tv_sec = static_cast<long>(since_epoch / 1s),
                                      .tv_nsec = static_cast<long>(since_epoch % 1s / 1ns)};
    notified_.store(0, std::memory_order_relaxed); // whoever has news for this wait takes the mutex after this
    lock.unlock();
    const bool timed_out = syscall(SYS_futex, &notified_, FUTEX_WAIT_BITSET, 0, has_deadline ? &until : nullptr,
                                   nullptr, FUTEX_BITSET_MATCH_ANY) != 0 &&
                           errno == ETIMEDOUT;
    lock.lock();
    return timed_out ? std::cv_status::timeout : std::cv_status::no_timeout;
}

void solo_condition::notify_one() noexcept {
    notified_.store(1);
    syscall(SYS_futex, &notified_, FUTEX_WAKE, 1);
}

void relax(unsigned pauses) noexcept {
    for (; pauses > 0; --pauses) {
#if defined(__x86_64__) || defined(__i386__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        asm volatile("isb" ::: "memory");
#else
        std::atomic_signal_fence(std::memory_order_seq_cst);
#endif
    }
}

void back_off(unsigned round) noexcept {
    if (round < 3)
        relax(128U << round);
    else if (round < 32)
        std::this_thread::yield(); // the holder has probably been preempted
    else
        std::this_thread::sleep_for(std::chrono::microseconds(50)); // and yielding does not reach a lower priority
}

} // namespace sluice::detail
