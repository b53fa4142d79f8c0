#pragma once

/// \file
/// Java's `ScheduledThreadPoolExecutor`.

#include <sluice/executor_service.hpp>
#include <sluice/task_scheduler.hpp>

namespace sluice {

/// What becomes of scheduled tasks at `shutdown()`. The defaults are Java's.
struct shutdown_policy {
    /// Whether one-shot tasks still run when due. If not, those that are not yet due are cancelled.
    bool run_delayed = true;
    /// Whether periodic tasks go on. If not, they are cancelled; a run in progress finishes first.
    bool run_periodic = false;
};

/// An executor_service that also runs delayed and periodic tasks, on up to `max(core, 1)` workers.
///
/// A scheduled task counts as queued, but takes none of the queue's capacity and never meets the rejection handler.
/// Each run is a task to the hooks and counters. `shutdown_now()` hands back the scheduled tasks after the queued ones.
class SLUICE_DECL scheduled_executor_service : public task_scheduler, public executor_service {
    // The bases are in this order so that the tasks which ~executor_service waits for can still call schedule().
public:
    /// Starts no thread yet. \throws std::invalid_argument naming the field that is wrong.
    explicit scheduled_executor_service(options settings = {}, shutdown_policy policy = {});

    /// \cond
    explicit scheduled_executor_service(std::initializer_list<detail::no_value>) : scheduled_executor_service() {}
    /// \endcond

    /// Cancels the periodic tasks and those not yet due, and then does as executor_service does.
    ~scheduled_executor_service() override;

    /// The policy in force.
    shutdown_policy get_shutdown_policy() const;

    /// Changes the policy. After `shutdown()`, what it no longer allows is cancelled at once.
    void set_shutdown_policy(shutdown_policy policy);
};

/// A scheduled service with `threads` core threads, which may be 0.
SLUICE_DECL scheduled_executor_service make_scheduled_thread_pool(count threads, thread_factory factory = {});

/// A scheduled service with one thread, which cannot be resized.
SLUICE_DECL scheduled_executor_service make_single_thread_scheduled_executor(thread_factory factory = {});

} // namespace sluice
