#pragma once

// Waiting, and the passing of time.

#include "platform/system.hpp"

#include <atomic>
#include <chrono>
#include <cstdint>

namespace sluice::detail::platform {

// Sleeps if `word` is zero, until wake_waiter() or `deadline`. It may return early. Returns false at the deadline.
bool wait_while_zero(std::atomic<std::uint32_t>& word, std::chrono::steady_clock::time_point deadline) noexcept;
void wake_waiter(std::atomic<std::uint32_t>& word) noexcept;

// A short sleep that gives up the CPU. MinGW returns at once from one of under a millisecond.
#ifdef SLUICE_WINDOWS
inline constexpr std::chrono::microseconds nap{1000};
#else
inline constexpr std::chrono::microseconds nap{50};
#endif

// Asks that the calling thread's timed waits end on time, and not together with others.
void make_waits_punctual() noexcept;

// A number that changes every few milliseconds, and costs a few loads to read.
long coarse_clock_tick() noexcept;

} // namespace sluice::detail::platform
