#pragma once

#include "core/counter.hpp"
#include "schedule/timetable.hpp"
#include "task/context.hpp"

#include <sluice/statistics.hpp>

namespace sluice::detail {

// A timetable behind a lock, and the life of its jobs. A derived class supplies the clock and the threads.
//
// A job stays in the timetable until a thread is ready to run it, so a cancel finds it there however overdue it is.
class schedule_core : public job_host, public std::enable_shared_from_this<schedule_core> {
public:
    // Which jobs survive close().
    struct survivors {
        bool due = false;
        bool delayed = false;
        bool periodic = false;
    };

    // With `reports_one_shots`, their exceptions go to `on_error` as well.
    schedule_core(std::string name, error_handler on_error, bool reports_one_shots = false)
        : name_(std::move(name)), on_error_(std::move(on_error)), reports_one_shots_(reports_one_shots) {}
    virtual ~schedule_core() = default;

    virtual time_point now() const noexcept { return clock::now(); }
    virtual void add(scheduled_job& j, start_time first, rhythm beat);
    // Refuses new jobs, and cancels all but the survivors.
    void close(survivors keep) noexcept;
    // Cancels all, and lets go of the executor or thread.
    virtual void end() noexcept { close({}); }
    void request_stop() noexcept { stop_.request_stop(); }

    // For scheduled_job.
    bool repeat(scheduled_job& j, const std::exception_ptr& error, bool is_reported) noexcept;
    time_point help(scheduled_job& j);

protected:
    struct due_run {
        boost::intrusive_ptr<scheduled_job> job; // loose; null if nothing is due
        time_point due;
        std::optional<time_point> next; // of what is left
    };

    due_run take_due(time_point now) noexcept;
    // The due time and rank of the first job.
    std::optional<std::pair<time_point, std::uint64_t>> peek() const noexcept;
    void run(due_run& r) noexcept;
    void take_all(std::vector<task>& all);
    void add_counters(statistics& s) const noexcept;
    // Waits until no job is waiting or running.
    void await_jobs() noexcept;
    const std::string& name() const noexcept { return name_; }

    // The first due time may have changed. Called with no lock held.
    virtual void replan() noexcept {}
    virtual void execute(scheduled_job& j, time_point due) noexcept;
    // Whether this thread is one that the jobs are meant to run on, and has to wait for one of them.
    virtual bool may_help() const noexcept;
    virtual bool runs_in_real_time() const noexcept { return true; }
    virtual std::uint64_t next_rank() noexcept { return submitted_.get(); }
    virtual void report(std::exception_ptr error) const noexcept;
    [[noreturn]] virtual void refuse();

private:
    void withdraw(job& cancelled, errc) noexcept override;
    // These need `lock_`.
    bool enqueue(scheduled_job& j) noexcept;
    due_run take(scheduled_job& j) noexcept;

    const std::string name_;
    const error_handler on_error_;
    const bool reports_one_shots_;
    std::stop_source stop_;

    mutable spin_lock lock_; // guards the rest; the counters may also be read without it
    std::condition_variable_any fewer_jobs_;
    timetable jobs_; // holds a reference to each
    bool closed_ = false;
    bool repeats_ = true;
    bool sealed_ = false; // for good: no later close() brings periodic jobs back
    counter submitted_;
    counter taken_;
    counter cancelled_;
    counter drained_;
    std::atomic<std::size_t> running_{0}; // only rises under the lock
    std::atomic<bool> is_awaited_{false};
};

} // namespace sluice::detail
