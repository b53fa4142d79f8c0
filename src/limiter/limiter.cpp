#include <sluice/limiter.hpp>

#include "limiter/limiter_core.hpp"
#include "limiter/permit_job.hpp"
#include "time/virtual_time.hpp"

#include <sluice/io_pool.hpp>

namespace sluice {
namespace {

std::vector<detail::limiter_target> loops_of(io_pool& pool) {
    std::vector<detail::limiter_target> loops;
    for (std::size_t i = 0; i < pool.size(); ++i) {
        loops.push_back(detail::target_for_limiter(pool[i]));
        if (pool.threads_per_loop() == 1)
            loops.back().is_only_thread = [loop = pool[i].get_executor()] { return loop.running_in_this_thread(); };
    }
    return loops;
}

} // namespace

limiter::limiter(io_pool& loops, limiter_options settings) : limiter(loops_of(loops), std::move(settings), nullptr) {}

limiter::limiter(io_pool& loops, limiter_options settings, manual_clock& clock)
    : limiter(loops_of(loops), std::move(settings), &clock) {}

limiter::limiter(std::vector<detail::limiter_target> targets, limiter_options settings, manual_clock* clock) {
    rejection_handler& handler = settings.on_reject;
    if (handler.policy_.builtin.type == builtin_rejection::kind::caller_runs)
        detail::throw_invalid_argument("on_reject", "cannot be caller_runs on a limiter: it would break the limit");
    if (handler.with_service_)
        detail::throw_invalid_argument("on_reject",
                                       "must take (task, error_code) on a limiter, which is no executor_service");
    detail::rejection_policy on_reject = std::move(handler.policy_);
    const auto made = detail::limiter_core::make(std::move(targets), std::move(settings), std::move(on_reject),
                                                 clock ? clock->time_ : detail::alarm_clock::real());
    dispatcher_ = made.get();
    parts_ = made->state.parts.pin();
}

limiter::~limiter() {
    detail::limiter_core::close(*dispatcher_);
}

detail::job_ptr limiter::acquire(const task_options& settings) {
    return detail::permit_job::offer(*parts_, settings, detail::offer_mode::never_blocks);
}

permit limiter::try_acquire(const task_options& settings) {
    return detail::permit_job::await(*detail::permit_job::offer(*parts_, settings, detail::offer_mode::at_once));
}

void limiter::set_limit(count limit) {
    dispatcher_->set_limit(detail::at_least_one(limit, "limit"));
}

std::size_t limiter::limit() const {
    const std::lock_guard lock(dispatcher_->state.lock);
    return dispatcher_->state.slots.limit();
}

} // namespace sluice
