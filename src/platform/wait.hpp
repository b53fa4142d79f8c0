#pragma once

// Waiting, and the passing of time.

#include <atomic>
#include <chrono>
#include <cstdint>

namespace sluice::detail::platform {

// Sleeps if `word` is zero, until wake_waiter() or `deadline`. It may return early. Returns false at the deadline.
bool wait_while_zero(std::atomic<std::uint32_t>& word, std::chrono::steady_clock::time_point deadline) noexcept;
void wake_waiter(std::atomic<std::uint32_t>& word) noexcept;

// Asks that the calling thread's timed waits end on time, and not together with others.
void make_waits_punctual() noexcept;

// A number that changes every few milliseconds, and costs a few loads to read.
long coarse_clock_tick() noexcept;

} // namespace sluice::detail::platform
