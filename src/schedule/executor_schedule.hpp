#pragma once

#include "schedule/schedule_core.hpp"

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/steady_timer.hpp>

namespace sluice::detail {

// Runs a schedule on an executor, behind one steady_timer.
//
// All is done by pump(), on the executor: it runs what is due, and sets the timer for the rest. Before it runs a job,
// which may block, it makes sure that the next will be seen to: by the timer, or by a spare pump that it posts.
class executor_schedule : public schedule_core {
public:
    executor_schedule(const boost::asio::any_io_executor& executor, std::string name, error_handler on_error,
                      bool reports_one_shots = false);

    // Afterwards the executor's context may go, while futures keep this object.
    void end() noexcept override;

protected:
    void replan() noexcept override;
    // Whether the executor has something older than the first job, if that is due at `time`.
    virtual bool gives_way(time_point /*time*/) noexcept { return false; }

private:
    // Each pump carries outstanding work, so that setting the timer under the lock is never what starts a worker.
    using work = boost::asio::any_io_executor;

    std::shared_ptr<executor_schedule> pin() { return std::static_pointer_cast<executor_schedule>(shared_from_this()); }
    void pump(const work& outstanding) noexcept;
    void set_timer(const work& outstanding) noexcept;

    std::atomic<bool> pump_posted_{false};
    std::mutex timer_mutex_; // guards the rest; taken before the schedule's own
    std::condition_variable posts_done_;
    std::optional<boost::asio::steady_timer> timer_;
    std::optional<time_point> set_for_;
    std::uint64_t setting_ = 0;
    unsigned posts_in_progress_ = 0;
};

} // namespace sluice::detail
