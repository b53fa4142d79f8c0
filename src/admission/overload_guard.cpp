#include "admission/overload_guard.hpp"

namespace sluice::detail {

bool overload_guard::may_start(job& j) noexcept {
    on_left(j);
    job_details& d = j.edit_details();
    if (d.end_by == never || j.reached(milestone::decided))
        return true;
    d.started = clock_.now();
    const auto waited = between(d.offered, d.started);
    // A task that was passed on by another service keeps that one's clock for its deadlines.
    const auto left = between(d.clock.get() == &clock_ ? d.started : d.clock->now(), d.end_by);
    const std::lock_guard lock(lock_);
    d.had_to_wait = d.had_to_wait && timeouts_.is_a_wait(waited);
    if (d.had_to_wait)
        return timeouts_.may_start(waited, left, d.started);
    timeouts_.started_at_once();
    return true;
}

void overload_guard::has_run(const job& j, bool timed_out) noexcept {
    const job_details& d = *j.details();
    const time_point now = clock_.now();
    const std::lock_guard lock(lock_);
    if (!timed_out)
        timeouts_.ended_in_time(d.had_to_wait, between(d.started, now));
    else if (d.had_to_wait)
        timeouts_.timed_out(between(d.offered, d.started), between(d.started, now), now);
}

} // namespace sluice::detail
