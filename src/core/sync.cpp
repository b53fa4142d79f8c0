#include <sluice/detail/sync.hpp>

#include "platform/wait.hpp"

#include <thread>

namespace sluice::detail {

// A std::condition_variable costs a second system call for each wake-up, when its waiter next releases the mutex.
std::cv_status solo_condition::wait_until(std::unique_lock<mutex>& lock,
                                          std::chrono::steady_clock::time_point deadline) noexcept {
    notified_.store(0, std::memory_order_relaxed); // whoever has news for this wait takes the mutex after this
    lock.unlock();
    const bool is_in_time = platform::wait_while_zero(notified_, deadline);
    lock.lock();
    return is_in_time ? std::cv_status::no_timeout : std::cv_status::timeout;
}

void solo_condition::notify_one() noexcept {
    notified_.store(1);
    platform::wake_waiter(notified_);
}

void relax(unsigned pauses) noexcept {
    for (; pauses > 0; --pauses)
        pause_cpu();
}

void back_off(unsigned round) noexcept {
    if (round < 3)
        relax(128U << round);
    else if (round < 32)
        std::this_thread::yield(); // the holder has probably been preempted
    else
        std::this_thread::sleep_for(platform::nap); // and yielding does not reach a lower priority
}

} // namespace sluice::detail
