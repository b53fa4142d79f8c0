#pragma once

#include <sluice/detail/sync.hpp>

namespace sluice::detail {

// Guards a few stores, never user code. Unlike a mutex it unlocks with a plain store, and a loser stays away for a
// while, so the winner keeps the cache line for many operations in a row.
class spin_lock {
public:
    void lock() noexcept {
        for (unsigned round = 0; held_.exchange(true, std::memory_order_acquire);) {
            do
                back_off(round++);
            while (held_.load(std::memory_order_relaxed));
        }
    }

    void unlock() noexcept { held_.store(false, std::memory_order_release); }

private:
    atomic<bool> held_{false};
};

} // namespace sluice::detail
