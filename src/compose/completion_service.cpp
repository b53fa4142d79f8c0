#include <sluice/completion_service.hpp>

#include "compose/job_set.hpp"

namespace sluice::detail {

completion_queue::completion_queue(service_parts& service)
    : service_(&service), jobs_(std::make_shared<job_set>(job_set::rule::in_order)) {}

shared_reader completion_queue::submit(const job_ptr& j, const task_options& settings) {
    shared_reader future = share(outcome_reader(j));
    jobs_->add(*service_, j, settings, future);
    return future;
}

shared_reader completion_queue::next(time_point deadline) {
    return jobs_->next(deadline);
}

} // namespace sluice::detail
