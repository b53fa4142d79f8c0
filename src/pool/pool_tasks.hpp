#pragma once

#include "task/job_details.hpp"
#include "task/run.hpp"
#include "workers/engine.hpp"

namespace sluice::detail {

// Runs the handlers and tasks of a thread_pool, on the workers that have taken them.
class pool_tasks final : public task_runner, public task_owner {
public:
    explicit pool_tasks(engine& pool) noexcept : pool_(pool) {}

    // While one exists, what the calling thread runs is a task of this pool.
    class worker_scope {
    public:
        explicit worker_scope(pool_tasks& tasks) noexcept : frame_(nullptr, &tasks.context_) {}

    private:
        task_frame frame_;
    };

    // Returns false if `c` threw.
    bool run(closure& c) noexcept {
        try {
            c.ops->run(c);
            return true;
        } catch (...) {
            if (!pool_.on_error())
                std::terminate();
            pool_.report(std::current_exception());
            return false;
        }
    }

private:
    void run_here(job& j) noexcept override {
        silent_observer observer;
        run_job(j, &context_, observer);
    }

    bool has_free_worker() const noexcept override { return pool_.lot().has_idle_worker(); }
    bool is_single_threaded() const noexcept override { return pool_.has_only_one_thread(); }
    std::size_t worker_count() const noexcept override { return pool_.threads(); }
    bool add_worker() noexcept override { return false; }
    void withdraw(job&, errc) noexcept override {}
    bool needs_this_thread(const job&) noexcept override { return pool_.is_worker() && is_single_threaded(); }

    engine& pool_;
    const task_context context_{this};
};

} // namespace sluice::detail
