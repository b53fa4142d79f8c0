#pragma once

// When tasks are shorter than a cache miss, two threads on one cache line get through fewer than one thread would. So a
// consumer sometimes does best to stand back for a few microseconds. None of this changes the order of any tasks.

#include <sluice/detail/sync.hpp>

#include <cstdint>

namespace sluice::detail {

inline void stand_back() noexcept {
    relax(128);
}

// Stands back for as long as other consumers take at least `brisk` tasks each time, and `may_go_on()`. But it stops
// after about 0.1 ms. `taken()` counts their tasks.
template <class Taken, class Condition>
void leave_it_to_others(std::uint64_t brisk, Taken taken, Condition may_go_on) noexcept {
    for (unsigned round = 0; round < 32; ++round) {
        const std::uint64_t before = taken();
        stand_back();
        if (taken() - before < brisk || !may_go_on())
            return;
    }
}

// For a consumer that has collided with another, which may be taking a task every 0.1 microseconds or less. Workers
// that handle I/O also collide now and then, and would only lose by standing back, so it takes a short look first.
template <class Taken>
void give_way(Taken taken) noexcept {
    const std::uint64_t before = taken();
    relax(16);
    if (taken() - before >= 2)
        leave_it_to_others(32, taken, [] { return true; });
}

} // namespace sluice::detail
