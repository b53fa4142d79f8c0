#include "pool/pool_core.hpp"
#include "task/run.hpp"

#include <sluice/detail/submit_calls.hpp>

namespace sluice::detail {

void pool_tasks::run_here(job& j) noexcept {
    silent_observer observer;
    run_job(j, &context_, observer);
}

void make_helpable(engine& pool, job& j) {
    pool_tasks& tasks = static_cast<pool_core&>(pool).tasks();
    if (j.is_coroutine()) // a waiter never runs one, so it needs to know when nobody else can
        j.set_owner(std::shared_ptr<task_owner>(pool.shared_from_this(), &tasks));
    else
        j.set_home(tasks);
}

} // namespace sluice::detail
