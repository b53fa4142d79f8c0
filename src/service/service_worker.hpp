#pragma once

#include "core/thread.hpp"
#include "metrics/histogram_recorder.hpp"
#include "metrics/label_slot.hpp"
#include "workers/worker.hpp"

namespace sluice::detail {

struct service_worker : worker {
    enum class launch { pending, confirmed, failed };
    enum class work_kind : unsigned char { task, scheduled_run, continuation };

    // Only the worker's own thread touches these.
    bool stays_for_io = false; // it is worker_group's `io_keeper_`
    unsigned continuation_streak = 0;
    job* resumed = nullptr; // the coroutine task that it is inside

    // For readers. A task that runs another while it waits makes a stack of them; very deep ones show no label.
    std::string name;
    std::array<label_slot, 8> labels;
    label_slot resumed_label;
    std::atomic<time_point> running_since{};
    std::unique_ptr<timing_recorders> timings;

    // The worker_group's lock guards these.
    launch state = launch::pending;
    task first;
    os_thread thread;
    bool counted = true; // it is one of pool_rules::workers
};

// It is the calling thread's part in a service only if that service says is_worker().
inline constinit thread_local service_worker* this_service_worker = nullptr;

} // namespace sluice::detail
