#include "loop/probe_record.hpp"

namespace sluice::detail {

probe_record::decision probe_record::look(time_point now, bool loop_is_stopped, time_point thawed) noexcept {
    const std::lock_guard lock(mutex_);
    const bool probe_is_due = now >= next_probe_;
    if (probe_is_due)
        next_probe_ = later(now, every_);

    if (loop_is_stopped) {
        waiting_since_ = never;
        return {action::none, next_probe_};
    }

    action what = action::none;
    if (!pending_) {
        if (!probe_is_due)
            return {action::none, next_probe_};
        what = action::send_probe;
        pending_ = true;
        stall_reported_ = false;
        waiting_since_ = now;
    } else if (waiting_since_ == never) { // the loop has been restarted, and its time at rest was no lag
        waiting_since_ = now;
    }

    const time_point stalls_at = stall_reported_ ? never : later(std::max(waiting_since_, thawed), stall_after_);
    if (now < stalls_at)
        return {what, std::min(next_probe_, stalls_at)};
    stall_reported_ = true;
    return {action::report_stall, next_probe_};
}

void probe_record::probe_ran(time_point now) noexcept {
    const std::lock_guard lock(mutex_);
    pending_ = false;
    if (waiting_since_ != never) // the probes that were not sent meanwhile would have waited too
        lag_.record_series(now - waiting_since_, every_);
}

void probe_record::probe_dropped() noexcept {
    const std::lock_guard lock(mutex_);
    pending_ = false;
}

histogram probe_record::lag() const {
    histogram result;
    const std::lock_guard lock(mutex_);
    lag_.add_to(result);
    return result;
}

} // namespace sluice::detail
