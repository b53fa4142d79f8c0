#include "limiter/permit_job.hpp"

#include "limiter/limiter_core.hpp"

namespace sluice {

void permit::release() noexcept {
    if (const detail::job_ptr j = std::move(job_))
        static_cast<detail::permit_job&>(*j).end();
}

std::stop_token permit::get_stop_token() const {
    return job_ ? static_cast<detail::permit_job&>(*job_).permit_token() : std::stop_token();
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

limiter_run& permit_job::make_run(limiter_core& core) noexcept {
    return run_.emplace(core, core.shared_from_this());
}

void permit_job::begin() noexcept {
    if (!start_run(*this, *run_))
        return;
    if (details() && details()->end_by != never)
        on_limiter_stop_.emplace(run_->core().stop_token(), stop_job{this});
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

// Only the limiter can stop a permit that has no timeout, so that needs no token of its own.
std::stop_token permit_job::permit_token() {
    return on_limiter_stop_ ? stop_token() : run_->core().stop_token();
}

// If there is still a ticket, the job has ended without a slot.
void permit_job::destroy_callable() noexcept {
    if (const auto waiting = std::move(ticket_))
        waiting->cancel(error(), false);
}

} // namespace detail
} // namespace sluice
