#include "limiter/limiter_run.hpp"

#include "core/report.hpp"
#include "limiter/limiter_core.hpp"

namespace sluice::detail {
namespace {

// Takes over from the run of the batch that starts a coroutine task, since the task outlasts that batch.
class limiter_coroutine_run final : public limiter_run {
public:
    explicit limiter_coroutine_run(limiter_run& batch_run)
        : limiter_run(batch_run.core(), batch_run.core().shared_from_this()), batch_run_(&batch_run),
          executor_(core().replace(batch_run, *this)) {}

    // If the coroutine could not be launched, it is the batch's run that hears of the failure.
    ~limiter_coroutine_run() override {
        if (batch_run_)
            core().replace(*this, *batch_run_);
    }

private:
    boost::asio::any_io_executor executor() override {
        if (!executor_) // the limiter was destroyed just as the task began
            throw_error(errc::shut_down, "limiter " + in_quotes(core().parts().name));
        return std::move(executor_);
    }

    void starting(job*) override { batch_run_ = nullptr; }
    void resuming(job&) noexcept override { resumed_.emplace(core()); }
    void suspending() noexcept override { resumed_.reset(); }

    limiter_run* batch_run_; // until the coroutine starts
    boost::asio::any_io_executor executor_;
    std::optional<inside> resumed_;
};

} // namespace

void limiter_run::skipped(errc why) noexcept {
    skipped_for = fate_of(why);
    if (const auto core = std::move(keep_))
        core->finish(*this);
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
    if (const auto core = std::move(keep_))
        core->finish(*this);
}

std::unique_ptr<coroutine_observer> limiter_run::for_coroutine() {
    return std::make_unique<limiter_coroutine_run>(*this);
}

} // namespace sluice::detail
