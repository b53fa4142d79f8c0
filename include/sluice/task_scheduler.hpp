#pragma once

/// \file
/// What every scheduler offers.

#include <sluice/cron.hpp>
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
/// is due now. A time on the system clock follows that clock: after the clock is set, or the machine wakes from sleep,
/// the task is at most a minute late.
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

    /// Runs `f` at each of `times`. All the runs that are overdue make one. Setting the system clock back by up to a
    /// day repeats none, and after a larger step the series starts afresh. An exception goes to `on_error`, and
    /// `failure` says whether the series goes on. If the time zone throws later, that is reported too, and cancels the
    /// series.
    template <callable F>
    scheduled_future<void> schedule(cron times, F&& f, on_failure failure = on_failure::keep_going) {
        boost::intrusive_ptr<detail::cron_job> j = detail::make_job<void, detail::cron_job>(std::forward<F>(f));
        j->times = std::move(times);
        detail::add_job(*schedule_, *j, duration(), {{}, detail::rhythm::kind::by_cron, {.on_failure = failure}});
        return detail::future_access::make<scheduled_future<void>>(detail::job_ptr(std::move(j)));
    }

    /// Runs `f` at `first`, a delay or a time, and then at `first + k * period`. If `first` is on the system clock, so
    /// are all those times; after that clock jumps by more than a day, the series goes on from the new time, in phase.
    template <callable F>
    scheduled_future<void> schedule_at_fixed_rate(start_time first, duration period, F&& f,
                                                  periodic_options settings = {}) {
        return detail::schedule_on<void>(*schedule_, first, {period, detail::rhythm::kind::from_due, settings},
                                         std::forward<F>(f));
    }

    /// Runs `f` at `first`, a delay or a time, and then `delay` after the end of each run, on the steady clock.
    template <callable F>
    scheduled_future<void> schedule_with_fixed_delay(start_time first, duration delay, F&& f,
                                                     periodic_options settings = {}) {
        return detail::schedule_on<void>(*schedule_, first, {delay, detail::rhythm::kind::from_end, settings},
                                         std::forward<F>(f));
    }

    /// \cond
    void schedule(const auto&, detail::called_coroutine, auto&&...);
    SLUICE_SLIP("a calendar is a class: write schedule(sluice::cron(text), f)")
    void schedule(const std::convertible_to<std::string_view> auto&, callable auto&&, auto&&...);
    void schedule_at(const auto&, detail::called_coroutine);
    void schedule_at_fixed_rate(start_time, duration, detail::called_coroutine, periodic_options = {});
    void schedule_with_fixed_delay(start_time, duration, detail::called_coroutine, periodic_options = {});

    task_scheduler(const task_scheduler&) = delete;
    task_scheduler& operator=(const task_scheduler&) = delete;

protected:
    explicit task_scheduler(std::shared_ptr<detail::schedule_core> core) noexcept : schedule_(std::move(core)) {}
    ~task_scheduler() = default;

    std::shared_ptr<detail::schedule_core> schedule_;
    /// \endcond
};

} // namespace sluice
