#pragma once

#include "core/call_guard.hpp"
#include "schedule/schedule_core.hpp"
#include "task/context_watch.hpp"
#include "time/alarm.hpp"

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/steady_timer.hpp>

namespace sluice::detail {

// Runs a schedule on an executor, behind one steady_timer.
//
// All is done by pump(), on the executor: it runs what is due, and sets the timer for the rest. Before it runs a job,
// which may block, it makes sure that the next will be seen to: by the timer, or by a spare pump that it posts.
//
// A pump is lost if the executor throws. An alarm then posts another, for as long as it takes.
class executor_schedule : public schedule_core, private context_watch::dependent {
public:
    executor_schedule(const boost::asio::any_io_executor& executor, std::string name, error_handler on_error,
                      bool reports_one_shots = false);

    // To be called once a shared_ptr owns this. `is_inside` is the executor's serial_test().
    void watch_context(std::function<bool()> is_inside = {}) noexcept;

    // Afterwards the executor's context may go, while futures keep this object.
    void end() noexcept override;

private:
    // Each pump carries outstanding work, so that setting the timer under the lock is never what starts a worker.
    using work = boost::asio::any_io_executor;
    class pending_pump;

    bool hold() noexcept override { return (held_for_context_end_ = shared_from_this()) != nullptr; }
    void on_context_end() noexcept override;

    bool is_only_thread() const noexcept override;
    void replan() noexcept override;
    void pump(const work& outstanding) noexcept;
    void set_timer(const work& outstanding) noexcept;
    void retry_later(work outstanding) noexcept;
    void retry() noexcept;
    work exchange_retry_work(work next) noexcept;

    std::shared_ptr<context_watch> context_;
    std::shared_ptr<schedule_core> held_for_context_end_;
    alarm retry_alarm_;
    std::atomic<bool> pump_posted_{false};
    std::atomic<bool> timer_lost_{false};
    std::atomic<unsigned> failures_{0}; // since a pump last ran
    call_guard executor_guard_;         // end() waits for the threads that are using the executor

    spin_lock retry_lock_; // guards `retry_work_`
    work retry_work_;

    mutable std::mutex timer_mutex_; // guards the rest
    std::function<bool()> is_inside_;
    const boost::asio::execution_context* runs_on_ = nullptr; // only compared, since it may be gone after end()
    std::optional<boost::asio::steady_timer> timer_;
    std::optional<time_point> set_for_;
    std::uint64_t setting_ = 0;
};

} // namespace sluice::detail
