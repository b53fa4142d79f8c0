#pragma once

#include <sluice/detail/sync.hpp>

namespace sluice::detail {

// A lock that is usually held briefly. Unlike a mutex it unlocks with a plain store, and a loser stays away for a
// while, so the winner keeps the cache line for many operations in a row. The holder may allocate, or call a user's
// custom queue, so a waiter soon yields and then sleeps: see back_off().
class spin_lock {
public:
    bool try_lock() noexcept { return !held_.exchange(true, std::memory_order_acquire); }

    void lock() noexcept {
        if (!try_lock()) [[unlikely]]
            lock_contended();
    }

    void unlock() noexcept { held_.store(false, std::memory_order_release); }

private:
    BOOST_NOINLINE void lock_contended() noexcept {
        for (unsigned round = 0;;) {
            back_off(round++);
            if (!held_.load(std::memory_order_relaxed) && try_lock())
                return;
        }
    }

    atomic<bool> held_{false};
};

} // namespace sluice::detail
