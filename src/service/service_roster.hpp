#pragma once

#include "core/thread.hpp"
#include "metrics/histogram_recorder.hpp"
#include "metrics/label_slot.hpp"
#include "workers/worker.hpp"

#include <sluice/monitoring.hpp>

namespace sluice::detail {

struct timing_recorders {
    histogram_recorder queue_wait;
    histogram_recorder run_time;
};

struct service_worker : worker {
    enum class launch { pending, confirmed, failed };

    bool took_continuation = false;
    unsigned continuation_streak = 0;

    // For readers. A task that runs another while it waits makes a stack of them; very deep ones show no label.
    std::string name;
    std::array<label_slot, 8> labels;
    std::atomic<time_point> running_since{};
    std::unique_ptr<timing_recorders> timings;

    // Under the service's lock.
    launch state = launch::pending;
    task first;
    os_thread thread;
    bool counted = true;      // it is one of pool_rules::workers
    bool saw_no_task = false; // since the destructor began
};

// The workers of a service, for those who watch it. Its lock is taken only by them, and as a worker joins or leaves.
class service_roster {
public:
    explicit service_roster(bool timings)
        : departed_timings_(timings ? std::make_unique<timing_recorders>() : nullptr) {}

    void add(service_worker& w) noexcept;
    void remove(service_worker& w) noexcept;

    // The counters that workers keep.
    statistics stats() const;
    task_timings timings() const;
    std::vector<worker_status> statuses() const;
    std::vector<std::string> running_labels() const;

private:
    struct sighting {
        worker_status status;
        std::vector<job_ptr> jobs; // outermost first, null if it has no label
    };
    std::vector<sighting> look() const;

    mutable std::mutex mutex_; // guards the rest
    mutable boost::intrusive::list<service_worker, boost::intrusive::base_hook<boost::intrusive::list_base_hook<>>>
        workers_;
    statistics departed_;
    const std::unique_ptr<timing_recorders> departed_timings_;
};

} // namespace sluice::detail
