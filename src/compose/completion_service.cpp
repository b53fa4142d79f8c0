#include <sluice/completion_service.hpp>

#include "compose/job_set.hpp"

namespace sluice::detail {

completion_queue::completion_queue(executor_service& service)
    : service_(&service), jobs_(std::make_shared<job_set>(job_set::rule::in_order)) {}

std::shared_ptr<future_state> completion_queue::submit(const job_ptr& j, const task_options& settings) {
    auto future = std::make_shared<future_state>(j);
    jobs_->add(*service_, j, settings, future);
    return future;
}

std::shared_ptr<future_state> completion_queue::next(time_point deadline) {
    return jobs_->next(deadline);
}

} // namespace sluice::detail
