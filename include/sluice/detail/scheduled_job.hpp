#pragma once

#include <sluice/detail/job.hpp>
#include <sluice/detail/timetable_entry.hpp>
#include <sluice/periodic_options.hpp>
#include <sluice/start_time.hpp>

#include <boost/intrusive/list_hook.hpp>

namespace sluice::detail {

// When the run after this one is due.
struct rhythm {
    enum class kind : unsigned char { once, from_due, from_start, from_end };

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

    std::atomic<time_point> due{};
    rhythm beat;
    std::shared_ptr<schedule_core> schedule;
    bool is_told_to_stop = false;   // by schedule_core::cancel_and_wait()
    bool awaits_the_others = false; // it is waiting for its schedule's jobs to end

private:
    void wake() noexcept override;
    time_point runnable_at() noexcept override;
    void run_for_waiter() noexcept override;
    bool repeats(const std::exception_ptr& error, bool is_reported) noexcept override;
};

SLUICE_DECL void add_job(schedule_core& core, scheduled_job& j, start_time first, rhythm beat);

} // namespace sluice::detail
