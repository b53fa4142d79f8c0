#pragma once

#include "task/context.hpp"
#include "workers/engine.hpp"

namespace sluice::detail {

// Runs the handlers and tasks of a thread_pool, on the workers that have taken them.
class pool_tasks final : public task_runner {
public:
    explicit pool_tasks(engine& pool) noexcept : pool_(pool) {}

    // While one exists, what the calling thread runs is a task of this pool.
    class worker_scope {
    public:
        explicit worker_scope(pool_tasks& tasks) noexcept : in_task_(here().context, &tasks.context_) {}

    private:
        scoped_value<const task_context*> in_task_;
    };

    // Returns false if `c` threw.
    bool run(closure& c) noexcept {
        try {
            c.ops->run(c);
            return true;
        } catch (...) {
            if (!pool_.has_error_handler())
                std::terminate();
            pool_.report(std::current_exception());
            return false;
        }
    }

private:
    void run_here(job& j) noexcept override {
        const scoped_value as_task(here().context, &context_);
        if (!in_strand() && j.start())
            j.complete();
    }
    bool has_free_worker() const noexcept override { return pool_.has_free_worker(); }
    void withdraw(job&, errc) noexcept override {}

    engine& pool_;
    const task_context context_{this, nullptr};
};

} // namespace sluice::detail
