#include <sluice/async_drain.hpp>

#include "admission/service_parts.hpp"
#include "core/report.hpp"

namespace sluice::detail {
namespace {

// Waits for each service's own drain in turn. Whichever thread ends one starts the next, so the deadline holds even
// when the completion handler's executor is stuck.
class drain_all_job final : public value_job<std::vector<drain_report>>, private job_waiter {
public:
    drain_all_job(std::span<task_service* const> services, duration grace) : job_waiter(milestone::finished) {
        reports_.reserve(services.size());
        for (task_service* service : services) {
            service_parts& parts = parts_of(*service);
            turns_.push_back({parts.pin(), later(parts.clock->now(), grace)});
        }
    }

    void drain_next() noexcept {
        while (reports_.size() < turns_.size()) {
            const turn& next = turns_[reports_.size()];
            const auto service = next.service.lock();
            if (const job_ptr drain = service ? begin_drain(*service, next.deadline) : nullptr) {
                intrusive_ptr_add_ref(this);
                return drain->attach(*this);
            }
            reports_.push_back(report_without_drain(service.get()));
        }
        store(std::move(reports_));
        finish();
    }

private:
    struct turn {
        std::weak_ptr<service_parts> service;
        time_point deadline; // on the service's own clock, which may be a manual one
    };

    // Returns null if the wait has been cancelled, or if there is no memory.
    job_ptr begin_drain(service_parts& service, time_point deadline) noexcept {
        if (is_cancelled_.load())
            return nullptr;
        const duration left = is_overdue_ ? duration() : duration(between(service.clock->now(), deadline));
        job_ptr drain;
        if (!persist(service.name(), [&] { drain = start_drain(service, left); }))
            return nullptr;
        {
            const std::lock_guard lock(mutex_);
            current_ = drain;
        }
        if (is_cancelled_.load()) // interrupt() may have come too early to see this drain
            drain->interrupt(false);
        return drain;
    }

    static drain_report report_without_drain(service_parts* service) noexcept {
        drain_report report{.clean = !service || service->control.state() == run_state::terminated};
        if (!report.clean)
            persist(service->name(), [&] { report.still_running = service->view.running_labels(); });
        return report;
    }

    job_ptr current() const noexcept {
        const std::lock_guard lock(mutex_);
        return current_;
    }

    void wake() noexcept override {
        const job_ptr attached(this, false);
        reports_.push_back(std::move(value_of<drain_report>(*current())));
        is_overdue_ = is_overdue_ || !reports_.back().clean;
        drain_next();
    }

    void interrupt(bool) noexcept override {
        is_cancelled_.store(true);
        if (const job_ptr drain = current())
            drain->interrupt(false);
    }

    // These three belong to the thread that is starting the next drain.
    std::vector<turn> turns_;
    std::vector<drain_report> reports_;
    bool is_overdue_ = false;

    std::atomic<bool> is_cancelled_{false};
    mutable std::mutex mutex_; // guards `current_`
    job_ptr current_;
};

} // namespace

job_ptr drain_all(std::span<task_service* const> services, duration grace) {
    const boost::intrusive_ptr<drain_all_job> j(new drain_all_job(services, grace));
    j->start();
    j->drain_next();
    return j;
}

} // namespace sluice::detail
