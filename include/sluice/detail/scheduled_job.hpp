#pragma once

#include <sluice/cron.hpp>
#include <sluice/detail/job.hpp>
#include <sluice/detail/timetable_entry.hpp>
#include <sluice/periodic_options.hpp>
#include <sluice/start_time.hpp>

#include <boost/intrusive/list_hook.hpp>

#include <optional>

namespace sluice::detail {

// When the run after this one is due.
struct rhythm {
    enum class kind : unsigned char { once, from_due, from_start, from_end, by_cron };

    std::chrono::nanoseconds period{};
    kind counts = kind::once;
    periodic_options options = {};
};

// A job in a timetable. Its schedule's lock guards its fields. It waits for its own end, to tell the schedule.
class SLUICE_DECL scheduled_job
    : public job,
      public job_waiter,
      public timetable_entry,
      public boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
public:
    using hook = boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

    scheduled_job() noexcept : job_waiter(milestone::finished) {}

    bool is_periodic() const noexcept final { return beat.counts != rhythm::kind::once; }
    std::chrono::nanoseconds time_left() const noexcept;

    time_point due; // on the clock that the job follows
    rhythm beat;
    std::shared_ptr<schedule_core> schedule;
    bool is_told_to_stop = false;   // by schedule_core::cancel_and_wait()
    bool awaits_the_others = false; // it is waiting for its schedule's jobs to end
    bool is_on_wall_clock = false;
    bool has_run = false;
    std::uint32_t era = 0; // that of the wall clock when `due` was worked out; see agenda

private:
    void wake() noexcept override;
    time_point runnable_at() noexcept override;
    void run_for_waiter() noexcept override;
    bool needs_this_thread() noexcept override;
    bool repeats(const std::exception_ptr& error, bool is_reported) noexcept override;
};

// A job whose rhythm is by_cron.
class cron_job : public scheduled_job {
public:
    std::optional<cron> times; // set before the job is added
};

SLUICE_DECL void add_job(schedule_core& core, scheduled_job& j, start_time first, rhythm beat);

} // namespace sluice::detail
