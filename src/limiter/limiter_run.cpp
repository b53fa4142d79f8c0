#include "limiter/limiter_run.hpp"

#include "core/report.hpp"
#include "limiter/limiter_core.hpp"

namespace sluice::detail {
namespace {

// Takes over from the run of the batch that starts a coroutine task, once the task is seen to outlast that batch.
class limiter_coroutine_run final : public limiter_run {
public:
    explicit limiter_coroutine_run(limiter_run& batch_run) noexcept
        : limiter_run(batch_run.core(), finisher::itself), batch_run_(&batch_run) {}

private:
    boost::asio::any_io_executor executor() override {
        boost::asio::any_io_executor lane = core().executor(batch_run_->about.held.lane);
        if (!lane) // the limiter was destroyed just as the task began
            throw_error(errc::shut_down, "limiter " + in_quotes(core().parts().name));
        return lane;
    }

    void outlasts_launch() noexcept override {
        core().replace(*std::exchange(batch_run_, nullptr), *this);
        guest_.task = about.task;
        if ((host_ = core().host()))
            host_->add_guest(guest_);
    }

    void resuming(job&) noexcept override {
        if (!batch_run_) // else the batch has counted it
            resumed_.emplace(core());
    }
    void suspending() noexcept override { resumed_.reset(); }

    limiter_run& current() noexcept { return batch_run_ ? *batch_run_ : *this; }
    void returned(const run_result& result) noexcept override { current().limiter_run::returned(result); }
    void ended(run_result result) noexcept override {
        current().limiter_run::ended(std::move(result));
        if (host_)
            host_->remove_guest(guest_);
    }

    limiter_run* batch_run_; // until the coroutine first suspends
    std::optional<inside_task> resumed_;
    std::shared_ptr<service_host> host_; // while the task is its guest
    service_host::guest guest_;
};

} // namespace

void limiter_run::skipped(errc why) noexcept {
    skipped_for = fate_of(why);
    if (finisher_ == finisher::itself)
        core_->finish(*this);
}

// The slot is given back before the future settles, so whoever waits for that finds it free.
void limiter_run::returned(const run_result& result) noexcept {
    failed = result.failed;
    if (about.task->has_future())
        core_->release_slot(*this);
}

void limiter_run::ended(run_result result) noexcept {
    failed = result.failed;
    if (result.timed_out)
        core_->parts().tally.timed_out();
    if (result.unclaimed)
        core_->report(std::move(result.unclaimed));
    if (finisher_ == finisher::itself)
        core_->finish(*this);
}

overload_control* limiter_run::overload() noexcept {
    return &core_->parts().entrance.overload();
}

std::unique_ptr<coroutine_observer> limiter_run::for_coroutine() {
    return std::make_unique<limiter_coroutine_run>(*this);
}

} // namespace sluice::detail
