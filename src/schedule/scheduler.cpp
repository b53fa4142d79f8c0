#include <sluice/scheduler.hpp>

#include "schedule/executor_schedule.hpp"
#include "time/virtual_time.hpp"

namespace sluice {
namespace detail {
namespace {

// Runs its jobs on the thread that moves a manual clock. Its alarm has the rank of its first job, so jobs that are due
// together run in the order of submission across all that the clock serves.
class manual_schedule final : public schedule_core, public virtual_time::wall_listener {
public:
    manual_schedule(const std::shared_ptr<virtual_time>& time, std::string name, error_handler on_error)
        : schedule_core(std::move(name), std::move(on_error)), time_(time), alarm_(time, [this] { run_first(); }) {}

private:
    void run_first() noexcept {
        const due_run r = take_due(now());
        replan();
        if (r.job)
            run_nested(*r.job, r.due);
    }

    void replan() noexcept override {
        const std::lock_guard lock(alarm_mutex_);
        const auto [due, rank] = peek().value_or(std::pair(never, 0));
        alarm_.set(due, weak_from_this(), rank);
    }

    void on_wall_time_set() noexcept override {
        follow_wall_clock();
        replan();
    }

    time_point now() const noexcept override { return time_->now(); }
    wall_reading read_clocks() const noexcept override { return time_->read_clocks(); }
    std::shared_ptr<alarm_clock> timekeeper() const override { return time_; }
    bool runs_in_real_time() const noexcept override { return false; }
    std::uint64_t next_rank() noexcept override { return time_->next_rank(); }

    const std::shared_ptr<virtual_time> time_;
    std::mutex alarm_mutex_; // so that of two threads, the last to set the alarm has the later news
    alarm alarm_;
};

std::string scheduler_name(std::string given) {
    static constinit std::atomic<unsigned> unnamed{0};
    return given.empty() ? "scheduler-" + std::to_string(++unnamed) : std::move(given);
}

} // namespace
} // namespace detail

scheduler::scheduler(const boost::asio::any_io_executor& executor, std::function<bool()> is_inside,
                     scheduler_options settings)
    : task_scheduler(std::make_shared<detail::executor_schedule>(
          executor, detail::scheduler_name(std::move(settings.name)), std::move(settings.on_error))) {
    dynamic_cast<detail::executor_schedule&>(*schedule_).watch_context(std::move(is_inside));
}

scheduler::scheduler(manual_clock& clock, scheduler_options settings)
    : task_scheduler(std::make_shared<detail::manual_schedule>(
          clock.time_, detail::scheduler_name(std::move(settings.name)), std::move(settings.on_error))) {
    clock.time_->add_listener(std::static_pointer_cast<detail::manual_schedule>(schedule_));
}

scheduler::~scheduler() {
    schedule_->tear_down();
}

void scheduler::cancel_and_wait() {
    std::shared_ptr(schedule_)->cancel_and_wait();
}

const std::string& scheduler::name() const noexcept {
    return schedule_->name();
}

statistics scheduler::stats() const {
    return schedule_->stats();
}

} // namespace sluice
