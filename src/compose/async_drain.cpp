#include <sluice/async_drain.hpp>

#include "admission/service_parts.hpp"
#include "core/report.hpp"
#include "schedule/schedule_core.hpp"

namespace sluice::detail {
namespace {

// Waits for each service's own drain in turn. Whichever thread ends one starts the next, so the deadline holds even
// when the completion handler's executor is stuck.
class drain_all_job final : public value_job<std::vector<drain_report>>, private job_waiter {
public:
    drain_all_job(std::span<const std::weak_ptr<drain_subject>> subjects, duration grace)
        : job_waiter(milestone::finished) {
        reports_.reserve(subjects.size());
        for (const std::weak_ptr<drain_subject>& each : subjects) {
            const auto service = each.lock();
            turns_.push_back({each, service ? later(service->timekeeper()->now(), grace) : never});
        }
    }

    void drain_next() noexcept {
        while (reports_.size() < turns_.size()) {
            const turn& next = turns_[reports_.size()];
            const auto service = next.service.lock();
            if (const job_ptr drain = service ? begin_drain(service, next.deadline) : nullptr) {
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
        std::weak_ptr<drain_subject> service;
        time_point deadline; // on the service's own clock, which may be a manual one
    };

    // Returns null if the wait has been cancelled, or if there is no memory.
    job_ptr begin_drain(const std::shared_ptr<drain_subject>& service, time_point deadline) noexcept {
        if (is_cancelled_.load())
            return nullptr;
        job_ptr drain;
        const auto begin = [&] {
            drain = start_drain(service,
                                is_overdue_ ? duration() : duration(between(service->timekeeper()->now(), deadline)));
        };
        if (!persist(service->name(), begin))
            return nullptr;
        {
            const std::lock_guard lock(mutex_);
            current_ = drain;
        }
        if (is_cancelled_.load()) // interrupt() may have come too early to see this drain
            drain->interrupt(false);
        return drain;
    }

    static drain_report report_without_drain(drain_subject* service) noexcept {
        drain_report report{.clean = !service || service->has_terminated()};
        if (!report.clean)
            persist(service->name(), [&] { report.still_running = service->running_labels(); });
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

std::weak_ptr<drain_subject> subject_of(task_service& service) noexcept {
    return parts_of(service).self;
}

std::weak_ptr<drain_subject> subject_of(scheduler& chores) noexcept {
    return core_of(chores).weak_from_this();
}

job_ptr drain_all(std::span<const std::weak_ptr<drain_subject>> subjects, duration grace) {
    const boost::intrusive_ptr<drain_all_job> j(new drain_all_job(subjects, grace));
    j->start();
    j->drain_next();
    return j;
}

} // namespace sluice::detail
