// A limiter's making, settings and end.

#include "limiter/limiter_core.hpp"

#include "core/report.hpp"
#include "time/fork.hpp"

namespace sluice::detail {
namespace {

std::string limiter_name(std::string name) {
    static constinit std::atomic<std::uint64_t> unnamed{0};
    return name.empty() ? "limiter-" + std::to_string(++unnamed) : std::move(name);
}

admission_settings limiter_admission(limiter_options& settings, rejection_policy on_reject,
                                     const error_handler& on_error, std::shared_ptr<alarm_clock> timekeeper) {
    admission_settings result = common_settings(settings, std::move(on_reject), on_error, std::move(timekeeper));
    result.takes_keys = settings_of(settings.queue).is_plain_fifo();
    result.owns_every_future = true;
    return result;
}

} // namespace

// Stops the limiter whenever the service that it runs on asks its own tasks to stop.
class limiter_core::host_listener final : public job, public stop_requests::listener {
public:
    explicit host_listener(std::weak_ptr<limiter_core> core) noexcept : core_(std::move(core)) {}

    void interrupt(bool) noexcept override {
        if (const auto core = core_.lock())
            persist(core->name_, [&] { core->parts().shutdown_now(); });
    }

private:
    const std::weak_ptr<limiter_core> core_;
};

limiter_core::limiter_core(std::vector<limiter_target> targets, limiter_options settings, rejection_policy on_reject,
                           std::shared_ptr<alarm_clock> timekeeper)
    : name_(limiter_name(std::move(settings.name))), on_error_(std::move(settings.on_error)),
      parts_(backend_, name_, limiter_admission(settings, std::move(on_reject), on_error_, std::move(timekeeper)), {}),
      watch_(context_watch::of(*targets.front().context)),
      slots_(settings, targets.size(), parts_.entrance.clock()->now()), lanes_(*this, std::move(targets)),
      active_(settings.timings ? parts_.entrance.clock().get() : nullptr) {
    if (settings.rate)
        rate_timer_ = std::make_unique<rate_timer>(parts_.entrance.clock(), [this] { on_rate_alarm(); });
}

limiter_core::~limiter_core() {
    watch_->remove(*this);
    if (host_listener_)
        watch_->stops().leave(static_cast<host_listener&>(*host_listener_));
}

std::shared_ptr<limiter_core> limiter_core::make(std::vector<limiter_target> targets, limiter_options settings,
                                                 rejection_policy on_reject, std::shared_ptr<alarm_clock> timekeeper) {
    keep_alarms_across_fork(*targets.front().context);
    auto core = std::make_shared<limiter_core>(std::move(targets), std::move(settings), std::move(on_reject),
                                               std::move(timekeeper));
    if (const std::shared_ptr<service_host> host = core->watch_->service()) {
        auto* const listener = new host_listener(core);
        core->host_listener_ = listener;
        core->parts_.handlers = host->handlers();
        if (core->watch_->stops().join(*listener, *listener) > 0)
            listener->interrupt(true);
    }
    if (!core->watch_->add(*core) && core->hold())
        core->on_context_end();
    const locked_call keeps_itself_alive(*core);
    return core;
}

void limiter_core::close() noexcept {
    const auto keep = shared_from_this();
    parts_.entrance.failures().close();
    // shutdown_now(), without the memory for a list.
    parts_.control.request(run_state::stop);
    while (task t = parts_.backend.take_next())
        parts_.entrance.withdraw(t, fate::drained, errc::shut_down);
    stop_running_tasks();
    disposals_.await_expected();
    lanes_.close(lock_type(lock_));
    locked_call lock(*this);
    disposals_.destroy_all(lock);
    follow_up(lock);
}

void limiter_core::stop_running_tasks() noexcept {
    stop_.request_stop();
    coroutine_stops_.request();
    patience_.shorten({});
}

bool limiter_core::hold() noexcept {
    return (held_for_context_end_ = weak_from_this().lock()) != nullptr;
}

// The executor will run nothing more, so nobody must be left waiting for a task.
void limiter_core::on_context_end() noexcept {
    const auto held = std::move(held_for_context_end_);
    persist(name_, [&] { parts_.shutdown_now(); });
    std::vector<job_ptr> coroutines;
    persist(name_, [&] {
        const lock_type lock(lock_);
        has_executor_ = false;
        coroutines.reserve(active_.runs().size());
        for (const limiter_run& run : active_.runs()) {
            if (run.about.task && run.about.task->is_coroutine())
                coroutines.emplace_back(run.about.task);
        }
    });
    for (const job_ptr& j : coroutines)
        j->lose_executor();
    locked_call lock(*this);
    disposals_.destroy_all(lock);
    follow_up(lock);
}

void limiter_core::let_go(lock_type& lock) noexcept {
    const std::shared_ptr<limiter_core> last = lanes_.has_batches() ? nullptr : std::move(self_);
    lock.unlock();
}

void limiter_core::report(std::exception_ptr error) const noexcept {
    detail::report(on_error_, name_, std::move(error));
}

bool limiter_core::has_serial_loops() const {
    const lock_type lock(lock_);
    return lanes_.has_serial_loops();
}

boost::asio::any_io_executor limiter_core::executor(std::size_t lane) const {
    const lock_type lock(lock_);
    return lanes_.executor(lane);
}

std::size_t limiter_core::limit() const {
    const lock_type lock(lock_);
    return slots_.limit();
}

void limiter_core::set_limit(std::size_t limit) noexcept {
    const auto keep = shared_from_this();
    parts_.entrance.shed_stale_tasks();
    locked_call lock(*this);
    slots_.set_limit(limit);
    follow_up(lock);
}

} // namespace sluice::detail
