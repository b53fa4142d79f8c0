#include <sluice/scheduled_executor_service.hpp>

#include "schedule/executor_schedule.hpp"
#include "service/service_core.hpp"

namespace sluice {
namespace detail {
namespace {

// A schedule whose pumps are continuations of a service, and whose runs are its tasks. The pending timer is outstanding
// work, which keeps a worker and holds off termination. The service outlives every use of `service_`: jobs run on its
// workers, and the rest comes through its members.
class service_schedule final : public executor_schedule, public task_annex {
public:
    service_schedule(executor_service& service, shutdown_policy policy)
        : executor_schedule(service.io_executor(), service.name(), {}), service_(*service_access::core(service)),
          policy_(policy) {}

    void add(scheduled_job& j, start_time first, rhythm beat) override {
        if (service_.state() != run_state::running)
            refuse();
        const std::size_t threads = service_.threads();
        // Without this, a shutdown between the insertion and the posting of a pump could terminate the service.
        const tracked_ref guard{engine_ref(service_)};
        // As in Java, each call adds a worker while there are too few. The guard may have done so.
        const bool adds_worker =
            service_.threads() == 0 || (service_.is_understaffed() && service_.threads() == threads);
        if (adds_worker && !service_.staff())
            refuse(service_.state() == run_state::running ? errc::thread_start_failed : errc::shut_down);
        executor_schedule::add(j, first, beat);
    }

    shutdown_policy policy() const noexcept {
        const std::lock_guard lock(policy_mutex_);
        return policy_;
    }

    void set_policy(shutdown_policy policy) noexcept {
        {
            const std::lock_guard lock(policy_mutex_);
            policy_ = policy;
        }
        if (shut_down_.load())
            on_shutdown();
    }

    // Returns when the one-shots that are due have run.
    void finish() noexcept {
        set_policy({.run_delayed = false, .run_periodic = false});
        service_.shutdown();
        // On a worker, perhaps the only one, they are run here. The service's own teardown sees to the rest.
        for (due_run r; service_.is_worker() && (r = take_due(now())).job;)
            run(r);
        if (!service_.is_worker())
            await_jobs();
        end();
    }

private:
    void on_shutdown() noexcept override {
        shut_down_.store(true);
        const shutdown_policy p = policy();
        close({.due = true, .delayed = p.run_delayed, .periodic = p.run_periodic});
    }

    void hand_back(std::vector<task>& out) override { take_all(out); }
    void add_to(statistics& s) const noexcept override { add_counters(s); }

    std::optional<time_point> overdue(time_point time) const noexcept {
        const auto first = peek();
        return first && first->first <= time ? std::optional(first->first) : std::nullopt;
    }

    void queue_due() noexcept override {
        if (overdue(now()))
            replan();
    }

    bool gives_way(time_point time) noexcept override {
        const auto due = overdue(time);
        return due && service_.lets_task_go_first(*due);
    }

    void execute(scheduled_job& j, time_point due) noexcept override { service_.run_job(j, due); }
    bool may_help() const noexcept override { return current_runner() == &service_; }
    void refuse() override { refuse(errc::shut_down); }

    [[noreturn]] void refuse(errc why) {
        service_.count_refusal();
        std::rethrow_exception(service_.refusal(why));
    }

    // A job that was handed back may run, and throw, after the service has gone.
    void report(std::exception_ptr error) const noexcept override {
        if (const auto service = weak_service_.lock())
            service->report(std::move(error));
    }

    service_core& service_;
    const std::weak_ptr<engine> weak_service_ = service_.weak_from_this();
    mutable std::mutex policy_mutex_;
    shutdown_policy policy_;
    std::atomic<bool> shut_down_{false};
};

service_schedule& of(const std::shared_ptr<schedule_core>& core) noexcept {
    return static_cast<service_schedule&>(*core);
}

} // namespace
} // namespace detail

scheduled_executor_service::scheduled_executor_service(options settings, shutdown_policy policy)
    : schedule_calls(nullptr), executor_service(std::move(settings)) {
    schedule_ = std::make_shared<detail::service_schedule>(*this, policy);
    detail::service_access::core(*this)->set_annex({schedule_, &detail::of(schedule_)});
}

scheduled_executor_service::~scheduled_executor_service() {
    detail::of(schedule_).finish();
}

shutdown_policy scheduled_executor_service::get_shutdown_policy() const {
    return detail::of(schedule_).policy();
}

void scheduled_executor_service::set_shutdown_policy(shutdown_policy policy) {
    detail::of(schedule_).set_policy(policy);
}

scheduled_executor_service make_scheduled_thread_pool(count threads, thread_factory factory) {
    // Java's settings: with no core thread, the one worker leaves soon after the last task.
    return scheduled_executor_service({.core_threads = threads,
                                       .max_threads = INT32_MAX,
                                       .keep_alive = std::chrono::milliseconds(10),
                                       .thread_factory = std::move(factory)});
}

scheduled_executor_service make_single_thread_scheduled_executor(thread_factory factory) {
    options settings = options::single();
    settings.thread_factory = std::move(factory);
    return scheduled_executor_service(std::move(settings));
}

} // namespace sluice
