#pragma once

#include "metrics/histogram_recorder.hpp"

#include <cstddef>
#include <mutex>

namespace sluice::detail {

// The probes of one watched loop: when the next is due, whether one is pending, and how long they have waited. The
// monitor's thread and the probes share it. It reads no clock and posts nothing, so a test can step through it.
class probe_record {
public:
    enum class action { none, send_probe, report_stall };

    struct decision {
        action what;
        time_point look_again;
    };

    probe_record(duration every, duration stall_after) noexcept : every_(every), stall_after_(stall_after) {}

    // After action::send_probe, a probe is pending until probe_ran() or probe_dropped().
    // The whole process was frozen until `thawed`, which is lag but no stall.
    decision look(time_point now, bool loop_is_stopped, time_point thawed = time_point::min()) noexcept;
    void probe_ran(time_point now) noexcept;
    void probe_dropped() noexcept;

    histogram lag() const;

private:
    const duration every_;
    const duration stall_after_;

    mutable std::mutex mutex_; // guards all that follows
    time_point next_probe_ = time_point::min();
    bool pending_ = false;
    bool stall_reported_ = false;
    time_point waiting_since_ = never; // never, while the pending probe's loop is stopped
    histogram_recorder lag_;
};

// The probes of loop monitors that this thread has run. An io_pool does not take them for the program's work.
inline constinit thread_local std::size_t probes_run = 0;

} // namespace sluice::detail
