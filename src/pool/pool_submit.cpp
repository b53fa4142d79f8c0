#include "pool/pool_core.hpp"
#include "task/run.hpp"

namespace sluice::detail {

void pool_tasks::run_here(job& j) noexcept {
    silent_observer observer;
    run_job(j, &context_, observer);
}

} // namespace sluice::detail
