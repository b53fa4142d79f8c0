#include "task/job_details.hpp"
#include "task/task_frame.hpp"

#include <sluice/detail/interruptible_wait.hpp>

namespace sluice::detail {
namespace {

class blocked_thread final : public job_waiter {
public:
    using job_waiter::job_waiter;

    // Returns when `j` reaches the milestone, at `deadline`, or when `stop` is requested.
    void wait(job& j, time_point deadline, const std::stop_token& stop) noexcept {
        const std::stop_callback on_stop(stop, [this] { raise(stopped_); });
        j.attach(*this);
        std::unique_lock lock(mutex_);
        const auto ready = [this] { return woken_ || stopped_; };
        if (deadline == never)
            changed_.wait(lock, ready);
        else
            changed_.wait_until(lock, waitable(deadline), ready);
        // If it is too late to leave, a wake() is on its way to this object.
        if (!woken_ && !j.detach(*this))
            changed_.wait(lock, [this] { return woken_; });
    }

private:
    void wake() noexcept override { raise(woken_); }

    void raise(bool& flag) noexcept {
        const std::lock_guard lock(mutex_);
        flag = true;
        changed_.notify_one(); // under the lock, as the waiter then destroys this
    }

    mutex mutex_;
    condition_variable changed_;
    bool woken_ = false;
    bool stopped_ = false;
};

} // namespace

bool wait_for(job& j, milestone m, time_point deadline) {
    // A cancel that is still giving back capacity has decided the outcome, which is answer enough if time is up.
    const milestone enough = m == milestone::settled ? milestone::decided : m;
    if (j.reached(m))
        return true;
    if (task_frame::holds(j)) {
        if (j.reached(enough))
            return true;
        if (deadline == never)
            throw_error(errc::would_deadlock, "a task waits for itself");
    }
    const std::stop_token stop = this_task::get_stop_token();
    while (!j.reached(m)) {
        if (stop.stop_requested() && !j.reached(enough))
            throw_stop_requested();
        if (stop.stop_requested() || (deadline != never && clock::now() >= deadline))
            return j.reached(enough);
        const help_result help = deadline == never ? help_with(j, stop) : help_result{.retry_at = deadline};
        if (help.ran && stop.stop_requested()) // the job's own outcome stands, but this wait was cut short
            throw_stop_requested();
        std::optional<task_runner::blocked_worker> blocked;
        if (help.lacks_stack)
            blocked.emplace(task_frame::current_runner(), j);
        else if (!help.ran && help.retry_at == never && task_frame::current_runner())
            blocked.emplace(task_frame::current_runner(), j, task_runner::blocked_worker::cause::cannot_run_it);
        if (!help.ran)
            blocked_thread(m).wait(j, help.retry_at, stop);
    }
    return true;
}

void wait_until_finished(job& j) noexcept {
    if (!j.reached(milestone::finished) && !task_frame::holds(j))
        blocked_thread(milestone::finished).wait(j, never, {});
}

bool cancel_and_wait(job& j) {
    const bool cancelled = j.cancel(errc::cancelled, true);
    if (j.is_coroutine() && j.is_running() && !task_frame::holds(j) && j.needs_this_thread())
        throw_error(errc::would_deadlock, "the only thread that could end a coroutine task waits for it");
    wait_until_finished(j);
    return cancelled;
}

} // namespace sluice::detail
