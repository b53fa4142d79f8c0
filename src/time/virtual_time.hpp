#pragma once

#include "time/alarm.hpp"

#include <thread>

namespace sluice::detail {

// The state of a manual_clock, which its schedulers, limiters and their futures share.
class virtual_time final : public alarm_clock {
public:
    time_point now() const noexcept override { return now_.load(); }

    // Rings each alarm within `d`, at its own time.
    void advance(duration d) { move(d, false); }
    // Jumps by `d`, and then rings what is due.
    void stall(duration d) { move(d, true); }

private:
    void move(duration d, bool jumps);

    std::atomic<time_point> now_{}; // changes only under the clock's lock, which also guards the rest
    std::condition_variable mover_left_;
    std::thread::id mover_;
};

} // namespace sluice::detail
