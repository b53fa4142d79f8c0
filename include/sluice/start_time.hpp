#pragma once

/// \file
/// When a scheduled task is first due.

#include <sluice/duration.hpp>

namespace sluice {

/// The steady or the system clock.
template <class Clock>
concept supported_clock =
    std::same_as<Clock, std::chrono::steady_clock> || std::same_as<Clock, std::chrono::system_clock>;

/// A delay, or a time on the steady or the system clock.
class start_time {
public:
    start_time(duration delay) noexcept : offset_(delay) {} ///< `delay` after the call that is given this.

    /// The same for any other type of duration.
    template <class Rep, class Period>
    start_time(std::chrono::duration<Rep, Period> delay) : offset_(delay) {}

    /// At `time`.
    template <supported_clock Clock, class Duration>
    start_time(std::chrono::time_point<Clock, Duration> time)
        : offset_(time.time_since_epoch()),
          from_(std::is_same_v<Clock, detail::clock> ? origin::steady_epoch : origin::system_epoch) {}

private:
    friend detail::schedule_core;
    enum class origin : unsigned char { now, steady_epoch, system_epoch };

    duration offset_;
    origin from_ = origin::now;
};

} // namespace sluice
