#pragma once

#include "service/service_worker.hpp"
#include "task/context_watch.hpp"

namespace sluice::detail {

// The workers and the active coroutine tasks of a service, for those who watch or count them.
class service_roster {
public:
    // A coroutine task, which belongs to no worker.
    struct coroutine_entry : boost::intrusive::list_base_hook<> {
        job_ptr task;
    };

    explicit service_roster(bool timings) : shared_timings_(timings ? std::make_unique<timing_recorders>() : nullptr) {}

    void add(service_worker& w) noexcept;
    void remove(service_worker& w) noexcept;
    void add(coroutine_entry& c, std::chrono::nanoseconds waited) noexcept;
    void remove(coroutine_entry& c, bool failed, std::chrono::nanoseconds ran) noexcept;

    // The coroutine tasks of limiters, which are not counted.
    void add(service_host::guest& g) noexcept;
    void remove(service_host::guest& g) noexcept;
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

    mutable std::mutex mutex_; // guards the rest
    mutable std::condition_variable_any no_coroutines_;
    mutable boost::intrusive::list<service_worker, boost::intrusive::base_hook<boost::intrusive::list_base_hook<>>>
        workers_;
    boost::intrusive::list<coroutine_entry> coroutines_;
    boost::intrusive::list<service_host::guest> guests_;
    std::uint64_t coroutines_ended_ = 0;
    statistics shared_; // of the workers that have left, and of coroutine tasks
    const std::unique_ptr<timing_recorders> shared_timings_;
};

} // namespace sluice::detail
