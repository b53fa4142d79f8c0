#pragma once

#include <sluice/detail/job.hpp>
#include <sluice/periodic_options.hpp>

namespace sluice::detail {

class schedule_core;

template <class Clock>
concept supported_clock = std::same_as<Clock, clock> || std::same_as<Clock, std::chrono::system_clock>;

// A delay, or a time on the steady or the system clock.
struct start_time {
    enum class origin : unsigned char { now, steady_epoch, system_epoch };

    start_time(duration delay) noexcept : offset(delay) {}

    template <class Rep, class Period>
    start_time(std::chrono::duration<Rep, Period> delay) : offset(delay) {}

    template <supported_clock Clock, class Duration>
    start_time(std::chrono::time_point<Clock, Duration> time)
        : offset(time.time_since_epoch()),
          from(std::is_same_v<Clock, clock> ? origin::steady_epoch : origin::system_epoch) {}

    duration offset;
    origin from = origin::now;
};

// When the run after this one is due.
struct rhythm {
    enum class kind : unsigned char { once, from_due, from_start, from_end };

    std::chrono::nanoseconds period{};
    kind counts = kind::once;
    periodic_options options = {};
};

class SLUICE_DECL scheduled_job : public job {
public:
    std::chrono::nanoseconds time_left() const noexcept;
    time_point help() override;

    std::uint32_t slot = 0; // in the timetable, under its owner's lock
    std::uint64_t rank = 0; // the order of submission, which breaks ties
    std::atomic<time_point> due{};
    rhythm beat;
    std::shared_ptr<schedule_core> owner;

protected:
    bool repeats(const std::exception_ptr& error, bool is_veto) noexcept override;
};

SLUICE_DECL void add_job(schedule_core& core, scheduled_job& j, start_time first, rhythm beat);

} // namespace sluice::detail
