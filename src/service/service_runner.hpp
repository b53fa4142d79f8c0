#pragma once

#include "service/service_worker.hpp"
#include "service/task_hooks.hpp"

namespace sluice::detail {

// Runs the tasks that a service's workers have taken, with their hooks, counters and timings.
class service_runner final : public task_runner {
public:
    service_runner(service_core& core, engine& pool, const options& settings, bool counts_load);

    // Runs a task that the worker has taken. If the service counts its load, the task is part of that.
    BOOST_FORCEINLINE void run(service_worker& w, closure& c) noexcept {
        if (observes_tasks_ || c.ops->is_job)
            return run_observed(w, c);
        plain_observer observer(pool_, w);
        run_task(c, &context_, observer);
    }
    // Runs a loose job, which has waited since `since`, inside the calling task.
    void run_nested(job& j, time_point since) noexcept;

    task_stops& stops() noexcept { return stops_; }
    void silence() noexcept { hooks_.silence(); }

    bool is_single_threaded() const noexcept override { return pool_.has_only_one_thread(); }

private:
    // All that a bare task needs on a service with no hooks or timings.
    struct plain_observer final : run_observer {
        plain_observer(engine& e, worker& runs_on) noexcept : pool(e), w(runs_on) {}
        void starting(job*) override { w.started.add(); }
        void ended(run_result result) noexcept override {
            if (result.failed) {
                w.failed.add();
                pool.report(std::move(result.unclaimed));
            }
            w.completed.add();
        }

        engine& pool;
        worker& w;
    };
    class function_observer;
    class suspending_observer;

    void run_observed(service_worker& w, closure& c) noexcept;

    void withdraw(job& j, errc why) noexcept override;
    void run_here(job& j) noexcept override;
    bool has_free_worker() const noexcept override { return pool_.lot().has_idle_worker(); }
    std::size_t worker_count() const noexcept override { return pool_.threads(); }
    bool add_worker() noexcept override;

    service_core& core_;
    engine& pool_;
    task_hooks hooks_;
    const bool counts_load_;
    const bool has_timings_;
    const bool observes_tasks_; // even a bare task needs more than a plain_observer
    task_stops stops_;
    const task_context context_ = stops_.context(this);
};

} // namespace sluice::detail
