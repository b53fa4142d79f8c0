#include "schedule/executor_schedule.hpp"

#include "core/report.hpp"

#include <boost/asio/post.hpp>

#include <bit>

namespace sluice::detail {

namespace asio = boost::asio;

executor_schedule::executor_schedule(const asio::any_io_executor& executor, std::string name, error_handler on_error,
                                     bool reports_one_shots)
    : schedule_core(std::move(name), std::move(on_error), reports_one_shots) {
    if (!executor)
        throw_invalid_argument("the scheduler's executor", "is empty");
    timer_.emplace(executor);
}

void executor_schedule::end() noexcept {
    std::unique_lock lock(timer_mutex_);
    std::optional<asio::steady_timer> timer = std::exchange(timer_, std::nullopt);
    posts_done_.wait(lock, [this] { return posts_in_progress_ == 0; });
    lock.unlock();
    timer.reset();
    schedule_core::end();
}

void executor_schedule::replan() noexcept {
    // A pump clears the flag before it takes the schedule's lock, so one that is still posted will see this change.
    if (pump_posted_.load())
        return;
    std::unique_lock lock(timer_mutex_);
    if (!timer_)
        return;
    ++posts_in_progress_;
    {
        const asio::any_io_executor executor = timer_->get_executor();
        lock.unlock();
        bool is_ours = false;
        const bool posted = persist(name(), [&] {
            // The work comes before the flag: whoever sees the flag relies on it to keep the executor running.
            work outstanding = asio::prefer(executor, asio::execution::outstanding_work.tracked);
            is_ours = is_ours || !pump_posted_.exchange(true);
            if (is_ours) {
                asio::post(executor, [self = pin(), outstanding = std::move(outstanding)] {
                    self->pump_posted_.store(false);
                    self->pump(outstanding);
                });
            }
        });
        if (is_ours && !posted)
            pump_posted_.store(false);
    }
    lock.lock();
    if (--posts_in_progress_ == 0)
        posts_done_.notify_all();
}

void executor_schedule::pump(const work& outstanding) noexcept {
    time_point time = now();
    const time_point turn_ends = time + std::chrono::microseconds(50); // then the executor's other handlers get theirs
    // While many are overdue and quick, the clock is read after 1, 2, 4, 8 and then every 16 of them.
    for (unsigned runs = 1; time < turn_ends && !gives_way(time); ++runs) {
        due_run r = take_due(time);
        const bool more_due = r.next && *r.next <= time;
        if (more_due)
            replan();
        else
            set_timer(outstanding);
        if (!r.job)
            return;
        run(r);
        if (!more_due || runs % 16 == 0 || std::has_single_bit(runs))
            time = now();
    }
    replan();
}

void executor_schedule::set_timer(const work& outstanding) noexcept {
    persist(name(), [&] {
        // The timetable is read under this lock, so that of two pumps the last to set the timer has the later news.
        const std::lock_guard lock(timer_mutex_);
        const auto first = peek();
        if (!timer_ || set_for_ == (first ? std::optional(first->first) : std::nullopt))
            return;
        set_for_.reset();
        if (!first) {
            timer_->cancel();
            return;
        }
        timer_->expires_at(first->first);
        timer_->async_wait([self = pin(), outstanding, setting = ++setting_](boost::system::error_code aborted) {
            if (aborted)
                return;
            {
                const std::lock_guard fired(self->timer_mutex_);
                if (setting == self->setting_)
                    self->set_for_.reset();
            }
            self->pump(outstanding);
        });
        set_for_ = first->first;
    });
}

} // namespace sluice::detail
