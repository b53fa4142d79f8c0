#pragma once

#include "time/alarm.hpp"

#include <thread>

namespace sluice::detail {

// The state of a manual_clock, which its schedulers, limiters and their futures share.
class virtual_time final : public alarm_clock {
public:
    time_point now() const noexcept override { return now_.load(); }

    // Rings each alarm within `d`: at its own time, or with `jumps` at the end.
    void move(duration d, bool jumps);

private:
    std::atomic<time_point> now_{}; // changes only under the clock's lock, which also guards the rest
    std::condition_variable mover_left_;
    std::thread::id mover_;
};

} // namespace sluice::detail
