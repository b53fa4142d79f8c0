#pragma once

// The primitives that the queue, wake-up and future-state code is written in. The model checker (test/model) puts its
// own version of this one header first on the include path, and so runs the shipped code.

#include <sluice/detail/config.hpp>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace sluice::detail {

template <class T>
using atomic = std::atomic<T>;
using mutex = std::mutex;
using condition_variable = std::condition_variable;

// A condition variable on which only one thread waits, and of which a process may have thousands in use. As with
// any other, a wait may end for no reason.
class solo_condition {
public:
    void wait(std::unique_lock<mutex>& lock) noexcept {
        wait_until(lock, (std::chrono::steady_clock::time_point::max)());
    }
    std::cv_status wait_until(std::unique_lock<mutex>& lock, std::chrono::steady_clock::time_point deadline) noexcept;
    void notify_one() noexcept;

private:
    std::atomic<std::uint32_t> notified_{0};
};

// Waits for another thread to finish a few instructions: longer with each `round`, and soon off the CPU.
SLUICE_DECL void back_off(unsigned round) noexcept;

// Idles for about `pauses` * 20 ns without giving up the CPU.
SLUICE_DECL void relax(unsigned pauses) noexcept;

} // namespace sluice::detail
