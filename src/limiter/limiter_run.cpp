#include "limiter/limiter_core.hpp"

namespace sluice::detail {

void limiter_run::skipped(errc why) noexcept {
    skipped_for = fate_of(why);
    if (const auto core = std::move(keep_))
        core->finish(*this);
}

// The place is given back before the future settles, so whoever waits for that finds it free.
void limiter_run::returned(const run_result& result) noexcept {
    failed = result.failed;
    core_->give_back_place(*this);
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
    auto heir = std::make_unique<limiter_run>(*core_, core_->shared_from_this());
    heir->executor_ = core_->pass_on(*this, *heir);
    return heir;
}

} // namespace sluice::detail
