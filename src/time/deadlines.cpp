#include "time/deadlines.hpp"

namespace sluice::detail {

void set_deadlines(job& j, const task_options& settings, const std::shared_ptr<alarm_clock>& timekeeper) {
    if (settings.start_within == duration::never() && settings.timeout == duration::never())
        return;
    job_details& d = j.edit_details();
    if (!d.clock)
        d.clock = timekeeper;
    const time_point now = d.clock->now();
    d.start_by = std::min(d.start_by, later(now, settings.start_within));
    d.end_by = std::min(d.end_by, later(now, settings.timeout));
    d.has_alarm = false;
}

void watch_deadlines(job& j) {
    if (!j.details() || !j.details()->has_deadline() || j.details()->has_alarm)
        return;
    job_details& d = j.edit_details();
    const auto timekeeper = std::static_pointer_cast<alarm_clock>(d.clock);
    timekeeper->start();
    if (d.start_by <= d.end_by)
        set_alarm_for(j, timekeeper, d.start_by, [](job& late) { late.expire_unstarted(errc::expired); });
    if (d.end_by != never) {
        set_alarm_for(j, timekeeper, d.end_by, [](job& late) {
            if (!late.expire_unstarted(errc::timed_out))
                late.cancel(errc::timed_out, true);
        });
    }
    d.has_alarm = true;
}

} // namespace sluice::detail
