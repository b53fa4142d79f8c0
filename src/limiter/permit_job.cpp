#include "limiter/permit_job.hpp"

namespace sluice {

void permit::release() noexcept {
    if (const detail::job_ptr j = std::move(job_))
        static_cast<detail::permit_job&>(*j).end();
}

namespace detail {

boost::intrusive_ptr<permit_job::ticket> permit_job::offer(service_parts& service, const task_options& settings,
                                                           offer_mode mode) {
    const boost::intrusive_ptr<permit_job> j(new permit_job);
    task t = to_task(j);
    auto answer = j->make_ticket();
    service.entrance.try_offer(t, settings, mode);
    return answer;
}

permit permit_job::await(ticket& answer) noexcept {
    wait_until_finished(answer);
    return answer.succeeded() ? std::move(value_of<permit>(answer)) : permit();
}

void permit_job::begin(const std::stop_token& limiter_stop) noexcept {
    if (!start_run(*this, *run_))
        return;
    on_limiter_stop_.emplace(limiter_stop, stop_job{this});
    permit granted{job_ptr(this)};
    if (const auto waiting = std::move(ticket_); waiting->start()) {
        waiting->store(std::move(granted));
        waiting->finish();
    }
}

void permit_job::end() noexcept {
    on_limiter_stop_.reset();
    end_run(*this, nullptr, *run_, nullptr);
}

// If there is still a ticket, the job has ended without a place.
void permit_job::destroy_callable() noexcept {
    if (const auto waiting = std::move(ticket_))
        waiting->cancel(error(), false);
}

} // namespace detail
} // namespace sluice
