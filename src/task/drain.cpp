#include "task/drain.hpp"

#include "task/deadlines.hpp"

#include <sluice/detail/callable_job.hpp>

namespace sluice::detail {
namespace {

// Ends when its subject terminates, the grace period passes or the wait is cancelled, whichever starts it first.
class drain_job final : public value_job<drain_report>, private job_waiter {
public:
    explicit drain_job(const std::shared_ptr<drain_subject>& subject)
        : job_waiter(milestone::finished), subject_(subject), termination_(subject->termination_event()) {}

    void await_termination(std::size_t dropped) noexcept {
        dropped_.store(dropped);
        intrusive_ptr_add_ref(this);
        termination_->attach(*this);
    }

    void end_grace() noexcept {
        end([](drain_subject& subject, drain_report& report) { subject.cut_off(report); });
    }

private:
    // `if_unclean` fills in the report of a subject that has not terminated.
    void end(void (*if_unclean)(drain_subject&, drain_report&)) noexcept {
        if (!start())
            return;
        if (termination_->detach(*this))
            intrusive_ptr_release(this); // not the last: the caller has one
        const auto subject = subject_.lock();
        drain_report report{.clean = !subject || subject->has_terminated(), .dropped = dropped_.load()};
        try {
            if (!report.clean)
                if_unclean(*subject, report);
        } catch (...) {
            subject->report(std::current_exception());
        }
        store(std::move(report));
        finish();
    }

    void interrupt(bool) noexcept override {
        end([](drain_subject& subject, drain_report& report) { report.still_running = subject.running_labels(); });
    }

    void wake() noexcept override {
        const job_ptr attached(this, false);
        interrupt(false);
    }

    const std::weak_ptr<drain_subject> subject_;
    const job_ptr termination_;
    std::atomic<std::size_t> dropped_{0}; // as the drain began
};

} // namespace

job_ptr start_drain(const std::shared_ptr<drain_subject>& subject, duration grace) {
    const boost::intrusive_ptr<drain_job> j(new drain_job(subject));
    const bool needs_alarm = grace.count() > 0 && grace != duration::never();
    const std::shared_ptr<alarm_clock> timekeeper = subject->timekeeper();
    if (needs_alarm) { // first, as it needs memory
        set_alarm_for(*j, timekeeper, later(timekeeper->now(), grace), [late = j.get()](job&) { late->end_grace(); });
    }
    j->await_termination(subject->begin_drain(grace));
    if (grace.count() <= 0)
        j->end_grace();
    try {
        if (needs_alarm && !j->reached(milestone::decided))
            timekeeper->start();
    } catch (...) { // the drain goes on, and its deadline is kept as soon as any thread can start to ring it
        subject->report(std::current_exception());
    }
    return j;
}

} // namespace sluice::detail
