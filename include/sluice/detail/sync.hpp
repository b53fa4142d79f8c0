#pragma once

// The primitives that the queue, wake-up and future-state code is written in. The model checker (test/model) puts its
// own version of this one header first on the include path, and so runs the shipped code.

#include <sluice/detail/config.hpp>

#include <atomic>
#include <condition_variable>
#include <mutex>

namespace sluice::detail {

template <class T>
using atomic = std::atomic<T>;
using mutex = std::mutex;
using condition_variable = std::condition_variable;

// Waits for another thread to finish a few instructions: longer with each `round`, and soon off the CPU.
SLUICE_DECL void back_off(unsigned round) noexcept;

// Idles for about `pauses` * 20 ns without giving up the CPU.
SLUICE_DECL void relax(unsigned pauses) noexcept;

} // namespace sluice::detail
