#pragma once

/// \file
/// Java's `Timer`.

#include <sluice/task_scheduler.hpp>

#include <string>

namespace sluice {

/// Runs scheduled tasks one at a time, on a thread of its own.
///
/// `when` and `first` are each a delay, or a time on the steady or the system clock, which it follows as a
/// task_scheduler does. Every task's exception goes to `on_error` as well as to its future, and ends no other task.
///
/// \par Thread safety
/// Every member but the destructor may be called from any thread.
///
/// \par Errors
/// An empty callable, or a period of zero or less, throws `std::invalid_argument`. After cancel(), scheduling throws
/// rejected_error (errc::shut_down).
class SLUICE_DECL timer {
public:
    /// Starts the thread, named `name`. Without `on_error`, exceptions are printed to stderr.
    explicit timer(std::string name = {}, error_handler on_error = {});

    timer(const timer&) = delete;
    timer& operator=(const timer&) = delete;

    /// cancel(), then asks the running task to stop and joins the thread. One of its own tasks may call it.
    ~timer();

    /// Runs `f` once.
    template <callable F>
    scheduled_future<result_t<F>> schedule(start_time when, F&& f) {
        return detail::schedule_on<result_t<F>>(*schedule_, when, {}, std::forward<F>(f));
    }

    /// Runs `f` at `first`, and then `period` after the *start* of each run, on the steady clock.
    template <callable F>
    scheduled_future<void> schedule(start_time first, duration period, F&& f, periodic_options settings = {}) {
        return detail::schedule_on<void>(*schedule_, first, {period, detail::rhythm::kind::from_start, settings},
                                         std::forward<F>(f));
    }

    /// Runs `f` at `first + k * period`, on the clock of `first`.
    template <callable F>
    scheduled_future<void> schedule_at_fixed_rate(start_time first, duration period, F&& f,
                                                  periodic_options settings = {}) {
        return detail::schedule_on<void>(*schedule_, first, {period, detail::rhythm::kind::from_due, settings},
                                         std::forward<F>(f));
    }

    /// Cancels every task, lets the current run finish, and ends the thread. It does not wait.
    void cancel() noexcept;

    /// \cond
    void schedule(start_time, detail::called_coroutine);
    void schedule(start_time, duration, detail::called_coroutine, periodic_options = {});
    void schedule_at_fixed_rate(start_time, duration, detail::called_coroutine, periodic_options = {});
    /// \endcond

private:
    std::shared_ptr<detail::schedule_core> schedule_;
};

} // namespace sluice
