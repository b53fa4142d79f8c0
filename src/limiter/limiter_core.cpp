// A limiter's making, settings and end.

#include "limiter/limiter_core.hpp"

#include "core/report.hpp"
#include "task/context_watch.hpp"

namespace sluice::detail {
namespace {

std::string limiter_name(std::string name) {
    static constinit std::atomic<std::uint64_t> unnamed{0};
    return name.empty() ? "limiter-" + std::to_string(++unnamed) : std::move(name);
}

admission_settings limiter_admission(limiter_options& settings, rejection_policy on_reject,
                                     std::shared_ptr<alarm_clock> timekeeper) {
    admission_settings result = common_settings(settings, std::move(on_reject), std::move(timekeeper));
    result.takes_keys = settings_of(settings.queue).is_plain_fifo();
    result.owns_every_future = true;
    return result;
}

// Stops a limiter whose executor will run nothing more, so that nobody waits for its tasks in vain.
class context_end_job final : public job {
public:
    explicit context_end_job(std::weak_ptr<limiter_core> core) noexcept : core_(std::move(core)) {}

private:
    void destroy_callable() noexcept override {
        if (const auto core = core_.lock(); core && error() == errc::shut_down)
            persist("a limiter", [&] { core->parts().shutdown_now(); });
    }

    const std::weak_ptr<limiter_core> core_;
};

} // namespace

limiter_core::limiter_core(std::vector<limiter_target> targets, limiter_options settings, rejection_policy on_reject,
                           std::shared_ptr<alarm_clock> timekeeper)
    : name_(limiter_name(std::move(settings.name))), on_error_(std::move(settings.on_error)),
      parts_(backend_, name_, limiter_admission(settings, std::move(on_reject), std::move(timekeeper)), {}),
      slots_(settings, targets.size(), parts_.entrance.clock()->now()), lanes_(*this, std::move(targets)),
      active_(settings.timings ? parts_.entrance.clock().get() : nullptr) {
    if (settings.rate)
        rate_timer_ = std::make_unique<rate_timer>(parts_.entrance.clock(), [this] { on_rate_alarm(); });
}

std::shared_ptr<limiter_core> limiter_core::make(std::vector<limiter_target> targets, limiter_options settings,
                                                 rejection_policy on_reject, std::shared_ptr<alarm_clock> timekeeper) {
    boost::asio::execution_context* const context = targets.front().context;
    auto core = std::make_shared<limiter_core>(std::move(targets), std::move(settings), std::move(on_reject),
                                               std::move(timekeeper));
    core->context_end_ = new context_end_job(core);
    const std::shared_ptr<context_watch> watch = context_watch::of(*context);
    core->self_ = core;
    try {
        watch->add(*core->context_end_);
    } catch (...) {
        core->self_.reset();
        throw;
    }
    return core;
}

void limiter_core::close() noexcept {
    const auto keep = shared_from_this();
    context_end_->cancel(errc::cancelled, false);
    parts_.entrance.silence();
    // shutdown_now(), without the memory for a list.
    parts_.control.request(run_state::stop);
    while (task t = parts_.backend.take_next())
        parts_.entrance.withdraw(t, fate::drained, errc::shut_down);
    stop_.request_stop();
    disposals_.await_expected();
    lanes_.close(lock_type(lock_));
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
