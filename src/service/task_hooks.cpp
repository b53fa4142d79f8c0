#include "service/task_hooks.hpp"

#include "time/alarm.hpp"

namespace sluice::detail {

task_hooks::task_hooks(engine& pool, const options& settings)
    : pool_(pool), before_(settings.before_task), after_(settings.after_task), on_slow_(settings.on_slow_task),
      slow_after_(above_zero(settings.slow_task_after, "slow_task_after")) {
    if ((slow_after_ != duration::never()) != static_cast<bool>(on_slow_))
        throw_invalid_argument("slow_task_after and on_slow_task", "must be set together");
}

task_hooks::slowness_watch task_hooks::watch_for_slowness(std::string_view label) noexcept {
    if (!on_slow_)
        return nullptr;
    try {
        const auto timekeeper = alarm_clock::real();
        timekeeper->start();
        auto watch =
            std::make_shared<alarm>(timekeeper, [this, keep = pool_.shared_from_this(), text = std::string(label)] {
                if (const call_guard::pass alive(slow_hook_guard_); alive)
                    pool_.call_hook(on_slow_, text);
            });
        watch->set(deadline_after(slow_after_), watch);
        return watch;
    } catch (...) {
        pool_.report(std::current_exception());
        return nullptr;
    }
}

void task_hooks::before(std::string_view label) const {
    try {
        if (before_)
            before_(label);
    } catch (...) {
        pool_.report(std::current_exception());
        throw;
    }
}

void task_hooks::after(std::string_view label, run_result& result) const noexcept {
    if (result.vetoed)
        return;
    pool_.call_hook(after_, label, result.unclaimed);
    if (result.unclaimed)
        pool_.report(std::move(result.unclaimed));
}

} // namespace sluice::detail
