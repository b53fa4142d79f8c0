#include "admission/service_parts.hpp"

#include "task/deadlines.hpp"

#include <sluice/detail/callable_job.hpp>
#include <sluice/drain_report.hpp>

namespace sluice::detail {
namespace {

// Ends when the service terminates, the grace period passes or the wait is cancelled, whichever starts it first.
class drain_job final : public value_job<drain_report>, private job_waiter {
public:
    explicit drain_job(const std::shared_ptr<service_parts>& service) noexcept
        : job_waiter(milestone::finished), service_(service), termination_(service->control.termination_event()) {}

    void await_termination() noexcept {
        intrusive_ptr_add_ref(this);
        termination_->attach(*this);
    }

    void end_grace() noexcept {
        end([](service_parts& service, drain_report& report) {
            report.dropped = service.control.steps.unaccepted();
            std::vector<task> dropped = service.shutdown_now(&report.still_running);
            report.dropped += dropped.size();
            for (task& t : dropped)
                service.entrance.drop(std::move(t), errc::shut_down);
        });
    }

private:
    // `if_unclean` fills in the report of a service that has not terminated.
    void end(void (*if_unclean)(service_parts&, drain_report&)) noexcept {
        if (!start())
            return;
        if (termination_->detach(*this))
            intrusive_ptr_release(this); // not the last: the caller has one
        const auto service = service_.lock();
        drain_report report{.clean = !service || service->control.state() == run_state::terminated};
        try {
            if (!report.clean)
                if_unclean(*service, report);
        } catch (...) {
            service->report(std::current_exception());
        }
        store(std::move(report));
        finish();
    }

    void interrupt(bool) noexcept override {
        end([](service_parts& service, drain_report& report) { report.still_running = service.view.running_labels(); });
    }

    void wake() noexcept override {
        const job_ptr attached(this, false);
        interrupt(false);
    }

    const std::weak_ptr<service_parts> service_;
    const job_ptr termination_;
};

} // namespace

job_ptr start_drain(service_parts& service, duration grace) {
    const boost::intrusive_ptr<drain_job> j(new drain_job(service.pin()));
    const bool needs_alarm = grace.count() > 0 && grace != duration::never();
    const std::shared_ptr<alarm_clock>& timekeeper = service.clock;
    if (needs_alarm) { // first, as it needs memory
        set_alarm_for(*j, timekeeper, later(timekeeper->now(), grace), [late = j.get()](job&) { late->end_grace(); });
    }
    service.shutdown();
    service.control.steps.on_drain(grace);
    j->await_termination();
    if (grace.count() <= 0)
        j->end_grace();
    try {
        if (needs_alarm && !j->reached(milestone::decided))
            timekeeper->start();
    } catch (...) { // the drain goes on, and its deadline is kept as soon as any thread can start to ring it
        service.report(std::current_exception());
    }
    return j;
}

} // namespace sluice::detail
