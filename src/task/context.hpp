#pragma once

#include "core/scope.hpp"
#include "task/task_slot.hpp"
#include "task/thread_state.hpp"

#include <sluice/detail/job.hpp>

#include <optional>

namespace sluice::detail {

// A pool, as a task that waits sees it.
class task_runner : public job_host {
public:
    // Runs `j` on this thread, if it is still waiting in this pool.
    virtual void run_here(job& j) noexcept = 0;
    virtual bool has_free_worker() const noexcept = 0;

protected:
    ~task_runner() = default;
};

// What the tasks of one pool or scheduler share.
struct task_context {
    task_runner* runner = nullptr;
    const std::stop_source* stop = nullptr; // stops them all; it is also the token of those that have no future
};

inline task_runner* current_runner() noexcept {
    return here().context ? here().context->runner : nullptr;
}

// Marks a job as being in this thread's hands, so that nothing further down the stack waits for it.
class job_frame {
public:
    // `is_task` makes it the job that this_task speaks of; null is then a task with no future.
    job_frame(job* j, bool is_task) noexcept : job_(j), outer_(std::exchange(here().frame, this)), is_task_(is_task) {}
    job_frame(const job_frame&) = delete;
    ~job_frame() { here().frame = outer_; }

    template <class Predicate>
    static bool any(Predicate matches) noexcept {
        for (const job_frame* f = here().frame; f; f = f->outer_) {
            if (f->job_ && matches(*f->job_))
                return true;
        }
        return false;
    }

    static bool holds(const job& j) noexcept {
        return any([&](const job& held) { return &held == &j; });
    }

private:
    friend std::stop_token current_stop_token();

    struct forward_stop {
        void operator()() const noexcept { target->request_stop(); }
        job* target;
    };

    job* job_;
    job_frame* outer_;
    bool is_task_;
    std::optional<std::stop_callback<forward_stop>> link_; // from the pool's stop to the job's, once it is asked for
};

// The job inside a task, if it has one.
inline job* job_in(closure& c) noexcept {
    return c.ops->is_job ? c.as<job*>() : nullptr;
}

inline job* job_in(task& t) noexcept {
    return job_in(closure_of(t));
}

// Ends a job that has no body and only marks an event.
inline void signal(job& j, std::exception_ptr error = nullptr) noexcept {
    if (j.start())
        j.complete(std::move(error));
}

} // namespace sluice::detail
