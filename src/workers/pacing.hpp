#pragma once

// When a busy worker looks up, and how long an idle one stays awake.

#include "platform/wait.hpp"

#include <sluice/detail/sync.hpp>
#include <sluice/duration.hpp>

#include <algorithm>
#include <thread>

namespace sluice::detail {

// Says when a busy worker should poll the reactor and serve the queues that it does not favour: after some dozens of
// tasks, or sooner if they are long.
class heartbeat {
public:
    bool due(bool poll_may_pay) noexcept {
        ++tasks_;
        if (tasks_ < interval && !((poll_may_pay || tasks_ % 8 == 0) && clock_has_ticked()))
            return false;
        tasks_ = 0;
        return true;
    }

private:
    static constexpr unsigned interval = 127; // a prime, so as not to fall in step with the workload

    bool clock_has_ticked() noexcept {
        const long tick = platform::coarse_clock_tick();
        return std::exchange(last_tick_, tick) != tick;
    }

    unsigned tasks_ = 0;
    long last_tick_ = 0;
};

// Spinning saves a sleep and a wake-up when work returns within microseconds, and only burns CPU when it does not. So a
// worker spins only if its last idle spell was short, and each spin in vain doubles the number that it then skips.
class spin_policy {
public:
    void begin(bool allowed) noexcept {
        round_ = 0;
        spinning_ = allowed && last_spell_was_short_ && skips_left_ == 0;
        skips_left_ -= skips_left_ > 0;
    }

    // Pauses before the next look. False means that it is time to sleep.
    bool pause(bool has_cpu_to_spare) noexcept {
        if (!spinning_)
            return false;
        if (++round_ == 1 + pausing_rounds)
            give_up_at_ = clock::now() + longest_spin;
        if (round_ <= pausing_rounds && has_cpu_to_spare) {
            relax(1 + round_ / 2);
        } else if (round_ <= pausing_rounds && !has_cpu_to_spare) {
            round_ = pausing_rounds;
        } else if (clock::now() < give_up_at_) {
            std::this_thread::yield(); // whoever will produce the work may be waiting for this CPU
        } else {
            spinning_ = false;
            skips_left_ = penalty_;
            penalty_ = std::min(2 * penalty_ + 1, 63U);
        }
        return spinning_;
    }

    void found_while_awake() noexcept {
        if (spinning_ && round_ > 0)
            penalty_ = 0;
    }

    void found_after_sleeping(std::chrono::nanoseconds spell, bool has_cpu_to_spare) noexcept {
        last_spell_was_short_ = spell < short_spell;
        if (spell < longest_spin && has_cpu_to_spare) // a spin would have caught this
            skips_left_ = 0;
    }

private:
    static constexpr unsigned pausing_rounds = 16;
    static constexpr std::chrono::microseconds longest_spin{50};
    static constexpr std::chrono::microseconds short_spell{200};

    time_point give_up_at_;
    unsigned round_ = 0;
    unsigned penalty_ = 0;
    unsigned skips_left_ = 0;
    bool spinning_ = false;
    bool last_spell_was_short_ = false;
};

} // namespace sluice::detail
