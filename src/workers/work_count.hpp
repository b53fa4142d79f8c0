#pragma once

#include <sluice/detail/sync.hpp>

#include <cstdint>

namespace sluice::detail {

// Asio's outstanding work: pending I/O and work guards.
//
// A pool that needs to hear of its passing to or from zero sets `watched`. The flag shares a word with the count, so a
// change either sees the flag, or is seen by whoever set it.
class work_count {
public:
    enum class added { more, first, first_watched };

    added add() noexcept {
        const std::uint64_t old = word_.fetch_add(one);
        if (old >= one)
            return added::more;
        return old == watched ? added::first_watched : added::first;
    }

    // Fails for the last unit of a watched count, which is for remove(): the pool may be destroyed the moment that unit
    // is gone, so the caller must first make sure of it.
    bool try_remove() noexcept {
        std::uint64_t old = word_.load(std::memory_order_relaxed);
        do {
            if (old == one + watched)
                return false;
        } while (!word_.compare_exchange_weak(old, old - one));
        return true;
    }

    void remove() noexcept { word_.fetch_sub(one); }

    void watch(bool on) noexcept {
        if (on)
            word_.fetch_or(watched);
        else
            word_.fetch_and(~watched);
    }

    bool any() const noexcept { return word_.load() >= one; }

private:
    static constexpr std::uint64_t watched = 1;
    static constexpr std::uint64_t one = 2;

    atomic<std::uint64_t> word_{0};
};

} // namespace sluice::detail
