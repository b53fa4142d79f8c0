#pragma once

#include "service/service_worker.hpp"
#include "task/active_tasks.hpp"

namespace sluice::detail {

// The workers and the active coroutine tasks of a service, for those who watch or count them.
class service_roster {
public:
    explicit service_roster(bool timings)
        : clock_(timings ? alarm_clock::real() : nullptr),
          departed_timings_(timings ? std::make_unique<timing_recorders>() : nullptr) {}

    void add(service_worker& w) noexcept;
    void remove(service_worker& w) noexcept;
    // A coroutine task belongs to no worker.
    void add_coroutine(active_task& entry, job& task, time_point offered) noexcept;
    void remove_coroutine(active_task& entry, bool failed) noexcept;

    // The coroutine tasks of limiters, which are not counted.
    void add_guest(active_task& guest, job& task) noexcept;
    void remove_guest(active_task& guest) noexcept;
    bool has_guests() const noexcept;
    // Counts as completed a coroutine task whose captures the calling thread is destroying, and the service with them.
    void excuse_ending_coroutines() noexcept;

    bool has_coroutines() const noexcept;
    // Waits until no coroutine task is active, and returns how many there have been.
    std::uint64_t await_no_coroutines() const;

    // `active`, `completed`, `failed` and `continuations`.
    statistics stats() const;
    task_timings timings() const;
    std::vector<worker_status> statuses() const;
    std::vector<std::string> running_labels() const;

private:
    struct sighting {
        worker_status status;
        std::vector<job_ptr> jobs; // outermost first, null if it has no label
        job_ptr resumed;
    };
    std::vector<sighting> look() const;

    const std::shared_ptr<alarm_clock> clock_; // null without timings
    mutable std::mutex mutex_;                 // guards the rest
    mutable std::condition_variable_any no_coroutines_;
    mutable boost::intrusive::list<service_worker, boost::intrusive::base_hook<boost::intrusive::list_base_hook<>>>
        workers_;
    active_tasks<active_task> coroutines_{clock_.get()};
    active_tasks<active_task> guests_;
    statistics departed_; // these two are of the workers that have left
    const std::unique_ptr<timing_recorders> departed_timings_;
};

} // namespace sluice::detail
