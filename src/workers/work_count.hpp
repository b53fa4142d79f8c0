#pragma once

#include <sluice/detail/sync.hpp>

#include <boost/assert.hpp>

#include <cstdint>

namespace sluice::detail {

// The outstanding work that executors announce: work guards, and I/O whose executor tracks work.
//
// A pool that needs to hear of its passing to or from zero sets `watched`. The flag shares a word with the count, so a
// change either sees the flag, or is seen by whoever set it.
class work_count {
public:
    // Returns true if this is the first unit of a watched count.
    bool add() noexcept { return word_.fetch_add(one) == watched; }

    // Fails for the last unit of a watched count, which is for remove(): the pool may be destroyed the moment that unit
    // is gone, so the caller must first make sure of it.
    bool try_remove(std::uint64_t units) noexcept {
        std::uint64_t old = word_.load(std::memory_order_relaxed);
        do {
            if (old == units * one + watched)
                return false;
        } while (!word_.compare_exchange_weak(old, old - units * one));
        return true;
    }

    void remove(std::uint64_t units) noexcept {
        [[maybe_unused]] const std::uint64_t old = word_.fetch_sub(units * one);
        BOOST_ASSERT(old >= units * one);
    }

    void watch(bool on) noexcept {
        if (on)
            word_.fetch_or(watched);
        else
            word_.fetch_and(~watched);
    }

    bool any() const noexcept { return word_.load() >= one; }
    bool is_watched_and_zero() const noexcept { return word_.load() == watched; }

private:
    static constexpr std::uint64_t watched = 1;
    static constexpr std::uint64_t one = 2;

    atomic<std::uint64_t> word_{0};
};

} // namespace sluice::detail
