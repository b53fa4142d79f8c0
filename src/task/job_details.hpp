#pragma once

#include <sluice/carry.hpp>
#include <sluice/detail/job.hpp>

namespace sluice::detail {

// The steady clock, or a manual one.
class time_source {
public:
    virtual time_point now() const noexcept = 0;

protected:
    ~time_source() = default;
};

// What a job may ask of the service that it was offered to, from any thread and at any time.
class task_owner {
public:
    // Whether the job can end only if the calling thread goes back to running handlers.
    virtual bool needs_this_thread(const job& j) noexcept = 0;
    // Gives the job an exception for `why` that names the service.
    virtual void explain(job&, errc /*why*/) noexcept {}
    // Calls `drop`, which takes tasks out of the service and then gives their captures to dispose().
    virtual void expect_disposals(const std::function<void()>& drop) noexcept { drop(); }
    // Destroys `remains`, which holds the captures of an expired task, wherever that is safe.
    virtual void dispose(task /*remains*/) noexcept {}
    virtual void report_unobserved(std::exception_ptr) noexcept {}

protected:
    ~task_owner() = default;
};

// What few jobs have, kept apart so that the rest stay small. It goes wherever the task goes.
struct job_details : recycled {
    bool has_deadline() const noexcept { return start_by != never || end_by != never; }

    std::string label;
    std::string key;
    bool has_alarm = false;     // its deadlines are being watched
    time_point offered = never; // on a service with timings, for a waiter that runs it
    time_point start_by = never;
    time_point end_by = never;
    std::shared_ptr<time_source> clock; // of the two deadlines
    std::unique_ptr<carried_value> context;
    std::weak_ptr<task_owner> owner; // guarded by the job's lock
};

} // namespace sluice::detail
