#pragma once

#include "admission/service_parts.hpp"
#include "limiter/limiter_run.hpp"

#include <sluice/detail/callable_job.hpp>
#include <sluice/permit.hpp>

namespace sluice::detail {

// The task behind a permit. It has no body: it starts when it gets its slot, and ends when the permit is released.
class permit_job final : public job {
public:
    // The job that an acquire waits for. Its value is the permit.
    class ticket final : public value_job<permit> {
    public:
        explicit ticket(permit_job& wanted) noexcept : wanted_(&wanted) {}

    private:
        void interrupt(bool) noexcept override { wanted_->cancel_unstarted(errc::cancelled); }

        const job_ptr wanted_;
    };

    permit_job() noexcept { set_futureless(); }

    // Offers a new one to `service`, and returns its ticket.
    static boost::intrusive_ptr<ticket> offer(service_parts& service, const task_options& settings, offer_mode mode);
    // The permit of a job that was refused or given a slot at once. Another thread may be just starting it.
    static permit await(ticket& answer) noexcept;

    // Only before the job is offered.
    boost::intrusive_ptr<ticket> make_ticket() { return ticket_ = new ticket(*this); }

    // Under the limiter's lock, as the job leaves the table.
    limiter_run& make_run(limiter_core& core) noexcept;
    // Then, with no lock held. Gives the permit to the ticket, unless the job has been cancelled or is overdue.
    void begin() noexcept;
    void end() noexcept;
    std::stop_token permit_token();

private:
    bool is_permit() const noexcept override { return true; }
    void destroy_callable() noexcept override;

    boost::intrusive_ptr<ticket> ticket_; // until the acquire has its answer
    std::optional<limiter_run> run_;
    std::optional<std::stop_callback<stop_job>> on_limiter_stop_; // only with a timeout
};

} // namespace sluice::detail
