#pragma once

// When the runs of a periodic job are due.

#include <sluice/detail/scheduled_job.hpp>

namespace sluice::detail {

// The time that a run which was due at `due`, and starts at `now`, counts as.
constexpr time_point nominal_time(const rhythm& beat, time_point due, time_point now) noexcept {
    if (beat.counts == rhythm::kind::from_start)
        return now;
    if (beat.counts == rhythm::kind::from_due && beat.options.missed == missed::skip)
        return now - between(due, now) % beat.period;
    return due;
}

constexpr time_point next_due(const rhythm& beat, time_point nominal, time_point ended) noexcept {
    return later(beat.counts == rhythm::kind::from_end ? ended : nominal, beat.period);
}

} // namespace sluice::detail
