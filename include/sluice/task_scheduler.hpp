#pragma once

/// \file
/// What every scheduler offers.

#include <sluice/detail/make_job.hpp>
#include <sluice/scheduled_future.hpp>

namespace sluice {

namespace detail {

template <class T, class F>
scheduled_future<T> schedule_on(schedule_core& core, start_time first, rhythm beat, F&& f) {
    boost::intrusive_ptr<scheduled_job> j = make_job<T, scheduled_job>(std::forward<F>(f));
    add_job(core, *j, first, beat);
    return future_access::make<scheduled_future<T>>(job_ptr(std::move(j)));
}

} // namespace detail

/// The base of scheduler and scheduled_executor_service, for code that works with either. It is not for deriving from.
///
/// Nothing runs early, ties run in the order of submission, and the runs of one task never overlap. A delay in the past
/// is due now. A time on the system clock is converted once, at the call.
///
/// \par Errors
/// An empty callable, or a period of zero or less, throws `std::invalid_argument`. A service that has been shut down
/// throws rejected_error.
class task_scheduler {
public:
    /// Runs `f` once, after `delay`.
    template <callable F>
    scheduled_future<result_t<F>> schedule(duration delay, F&& f) {
        return detail::schedule_on<result_t<F>>(*schedule_, delay, {}, std::forward<F>(f));
    }

    /// Runs `f` once, at a time on the steady or the system clock.
    template <supported_clock Clock, class Duration, callable F>
    scheduled_future<result_t<F>> schedule_at(std::chrono::time_point<Clock, Duration> time, F&& f) {
        return detail::schedule_on<result_t<F>>(*schedule_, time, {}, std::forward<F>(f));
    }

    /// Runs `f` at `first`, a delay or a time, and then at `first + k * period`.
    template <callable F>
    scheduled_future<void> schedule_at_fixed_rate(start_time first, duration period, F&& f,
                                                  periodic_options settings = {}) {
        return detail::schedule_on<void>(*schedule_, first, {period, detail::rhythm::kind::from_due, settings},
                                         std::forward<F>(f));
    }

    /// Runs `f` at `first`, a delay or a time, and then `delay` after the end of each run.
    template <callable F>
    scheduled_future<void> schedule_with_fixed_delay(start_time first, duration delay, F&& f,
                                                     periodic_options settings = {}) {
        return detail::schedule_on<void>(*schedule_, first, {delay, detail::rhythm::kind::from_end, settings},
                                         std::forward<F>(f));
    }

    /// \cond
    task_scheduler(const task_scheduler&) = delete;
    task_scheduler& operator=(const task_scheduler&) = delete;

protected:
    explicit task_scheduler(std::shared_ptr<detail::schedule_core> core) noexcept : schedule_(std::move(core)) {}
    ~task_scheduler() = default;

    std::shared_ptr<detail::schedule_core> schedule_;
    /// \endcond
};

} // namespace sluice
