#pragma once

#include <sluice/shedding.hpp>

namespace sluice::detail {

// Decides when the tasks of one line are shed, with no threads, locks or clocks.
//
// The wait is above the target for as long as some queued task is older than that. The rule is shown the oldest task
// before each one leaves, so it can join up those spells.
class shed_rule {
public:
    explicit shed_rule(shedding settings) noexcept : settings_(settings) {}

    // Tasks that were stamped before this are older than the target.
    time_point cutoff(time_point now) const noexcept { return later(now, -settings_.target); }

    // `oldest` is the stamp of the oldest task, or `never`. Returns whether that is older than the target.
    bool observe(time_point oldest, time_point now) noexcept {
        if (oldest >= cutoff(now))
            return false;
        if (const time_point late_since = later(oldest, settings_.target); late_since > above_until_)
            above_since_ = late_since;
        above_until_ = std::max(above_until_, now);
        return true;
    }

    // The same, but returns whether the tasks that are older than the target must go.
    bool drops(time_point oldest, time_point now) noexcept {
        if (!observe(oldest, now))
            return false;
        if (now >= dropping_until_ && between(above_since_, now) < settings_.interval)
            return false;
        dropping_until_ = later(now, settings_.interval);
        return true;
    }

    // The first time at which drops() can be true, if nothing leaves the queue before then.
    time_point next_drop(time_point oldest) const noexcept {
        const time_point late_since = later(oldest, settings_.target);
        const time_point late = later(late_since, std::chrono::nanoseconds(1));
        if (late < dropping_until_)
            return late;
        return std::max(late, later(late_since > above_until_ ? late_since : above_since_, settings_.interval));
    }

    // If the line is empty from now on, the rule has nothing to remember after this time.
    time_point dropping_until() const noexcept { return dropping_until_; }

private:
    shedding settings_;
    time_point above_since_ = time_point::min();
    time_point above_until_ = time_point::min();
    time_point dropping_until_ = time_point::min();
};

} // namespace sluice::detail
