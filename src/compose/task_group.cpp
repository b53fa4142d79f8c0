#include <sluice/task_group.hpp>

#include "compose/job_set.hpp"

namespace sluice {

using detail::job_set;

task_group::task_group(task_service& service)
    : service_(&parts_of(service)), jobs_(std::make_shared<job_set>(job_set::rule::first_failure)) {}

task_group::~task_group() {
    jobs_->finish();
    jobs_->discard_outcome();
}

void task_group::add(const detail::job_ptr& j, const task_options& settings) {
    std::shared_ptr(jobs_)->add(*service_, j, settings); // a copy: the waiter may destroy the group before this returns
}

void task_group::wait() {
    jobs_->wait(detail::never);
    if (const detail::job_ptr failed = jobs_->conclude())
        std::rethrow_exception(failed->outcome.take_exception());
}

void task_group::cancel() noexcept {
    std::shared_ptr(jobs_)->cancel();
}

detail::job_ptr task_group::when_finished(job_set& jobs) {
    return jobs.when_finished();
}

} // namespace sluice
