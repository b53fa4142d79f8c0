#include "schedule/executor_schedule.hpp"

#include "core/report.hpp"
#include "core/turn_budget.hpp"
#include "workers/engine.hpp"

#include <boost/asio/post.hpp>

namespace sluice::detail {

namespace asio = boost::asio;

// What the handler of a post, or of the timer, holds. If it goes without having been used, the pump was lost.
class executor_schedule::pending_pump {
public:
    pending_pump(executor_schedule& schedule, work outstanding, bool is_posted) noexcept
        : self_(schedule.shared_from_this(), &schedule), outstanding_(std::move(outstanding)), is_posted_(is_posted) {}
    pending_pump(pending_pump&&) noexcept = default;

    ~pending_pump() {
        if (!self_)
            return;
        (is_posted_ ? self_->pump_posted_ : self_->timer_lost_).store(!is_posted_);
        self_->retry_later(std::move(outstanding_));
    }

    std::shared_ptr<executor_schedule> use() noexcept { return std::move(self_); }
    const work& outstanding() const noexcept { return outstanding_; }

private:
    std::shared_ptr<executor_schedule> self_;
    work outstanding_;
    bool is_posted_;
};

executor_schedule::executor_schedule(const asio::any_io_executor& executor, std::string name, error_handler on_error,
                                     bool reports_one_shots)
    : schedule_core(std::move(name), std::move(on_error), reports_one_shots),
      retry_alarm_(alarm_clock::real(), [this] { retry(); }) {
    if (!executor)
        throw_invalid_argument("the scheduler's executor", "is empty");
    timer_.emplace(executor);
    asio::execution_context& context = asio::query(executor, asio::execution::context);
    runs_on_ = &context;
    context_ = context_watch::of(context);
}

void executor_schedule::watch_context(std::function<bool()> is_inside) noexcept {
    is_inside_ = std::move(is_inside);
    if (!context_->add(*this))
        lose_executor();
}

void executor_schedule::on_context_end() noexcept {
    const auto held = std::move(held_for_context_end_);
    lose_executor();
}

void executor_schedule::end() noexcept {
    context_->remove(*this);
    executor_guard_.close();
    const work outstanding = exchange_retry_work({});
    std::unique_lock lock(timer_mutex_);
    std::optional<asio::steady_timer> timer = std::exchange(timer_, std::nullopt);
    std::function<bool()> is_inside = std::exchange(is_inside_, nullptr);
    lock.unlock();
    is_inside = nullptr;
    timer.reset();
    schedule_core::end();
}

bool executor_schedule::is_only_thread() const noexcept {
    const std::lock_guard lock(timer_mutex_);
    return (is_inside_ && is_inside_()) || is_only_thread_of(runs_on_);
}

void executor_schedule::replan() noexcept {
    // A pump clears the flag before it takes the schedule's lock, so one that is still posted will see this change.
    if (pump_posted_.load())
        return;
    const call_guard::pass alive(executor_guard_);
    if (!alive)
        return;
    std::unique_lock lock(timer_mutex_);
    const asio::any_io_executor executor = timer_->get_executor();
    lock.unlock();
    // The work comes before the flag: whoever sees the flag relies on it to keep the executor running.
    work outstanding;
    if (!persist(name(), [&] { outstanding = asio::prefer(executor, asio::execution::outstanding_work.tracked); }))
        return retry_later({});
    if (pump_posted_.exchange(true))
        return;
    try {
        asio::post(executor, [pending = pending_pump(*this, std::move(outstanding), true)]() mutable {
            const auto self = pending.use();
            self->pump_posted_.store(false);
            self->pump(pending.outstanding());
        });
    } catch (...) {
        if (failures_.load() == 8) // by now it has lasted for over 0.1 s
            report(std::current_exception());
    }
}

void executor_schedule::retry_later(work outstanding) noexcept {
    const call_guard::pass alive(executor_guard_);
    if (!alive)
        return;
    const work replaced = exchange_retry_work(std::move(outstanding));
    const std::chrono::milliseconds pause(1 << std::min(failures_++, 6U));
    retry_alarm_.set(deadline_after(pause), weak_from_this());
}

void executor_schedule::retry() noexcept {
    const call_guard::pass alive(executor_guard_);
    const work outstanding = exchange_retry_work({});
    if (jobs_waiting() != 0)
        replan();
}

// The old work is destroyed by the caller, since that may end a thread.
executor_schedule::work executor_schedule::exchange_retry_work(work next) noexcept {
    const std::lock_guard lock(retry_lock_);
    retry_work_.swap(next);
    return next;
}

void executor_schedule::pump(const work& outstanding) noexcept {
    if (failures_.load(std::memory_order_relaxed) != 0)
        failures_.store(0);
    time_point time = now();
    turn_budget budget(SIZE_MAX);
    do {
        const due_run r = take_due(time);
        const bool more_due = r.next && *r.next <= time;
        if (more_due)
            replan();
        else
            set_timer(outstanding);
        if (!r.job)
            return;
        run(*r.job, &outstanding);
        if (!more_due)
            time = now();
    } while (budget.allows_another());
    replan();
}

void executor_schedule::set_timer(const work& outstanding) noexcept {
    // The timetable is read under this lock, so that of two pumps the last to set the timer has the later news.
    const std::lock_guard lock(timer_mutex_);
    const auto first = peek();
    if (timer_lost_.exchange(false))
        set_for_.reset();
    if (!timer_ || set_for_ == (first ? std::optional(first->first) : std::nullopt))
        return;
    set_for_.reset();
    try {
        if (!first) {
            timer_->cancel();
            return;
        }
        timer_->expires_at(first->first);
        timer_->async_wait([pending = pending_pump(*this, outstanding, false),
                            setting = ++setting_](boost::system::error_code aborted) mutable {
            const auto self = pending.use();
            if (aborted)
                return;
            {
                const std::lock_guard fired(self->timer_mutex_);
                if (setting == self->setting_)
                    self->set_for_.reset();
            }
            self->pump(pending.outstanding());
        });
        set_for_ = first->first;
    } catch (const std::exception&) { // the handler has gone unused, and so has asked for another try
    }
}

} // namespace sluice::detail
