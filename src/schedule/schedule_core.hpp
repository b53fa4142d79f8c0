#pragma once

#include "core/counter.hpp"
#include "schedule/agenda.hpp"
#include "schedule/run_tally.hpp"
#include "task/drain.hpp"
#include "task/failure_sink.hpp"

#include <sluice/detail/scheduled_job.hpp>
#include <sluice/statistics.hpp>

#include <boost/intrusive/list.hpp>

#include <optional>

namespace sluice::detail {

// An agenda behind a lock, and the life of their jobs. A derived class supplies the clock and the threads.
//
// A job stays in the agenda until a thread is ready to run it, so a cancel finds it there however overdue it is. The
// schedule holds a reference to each job until that has finished.
class schedule_core : public job_host, public drain_subject, public std::enable_shared_from_this<schedule_core> {
public:
    // Which jobs survive close().
    struct survivors {
        bool due = false;
        bool delayed = false;
        bool periodic = false;
        bool due_run = false; // of a periodic job, which then ends
    };

    // With `reports_one_shots`, their exceptions go to `on_error` as well.
    schedule_core(std::string name, error_handler on_error, bool reports_one_shots = false)
        : name_(std::move(name)), on_error_(std::move(on_error)), reports_one_shots_(reports_one_shots) {}
    virtual ~schedule_core() { failures_->close(); }

    virtual time_point now() const noexcept { return clock::now(); }
    virtual wall_reading read_clocks() const noexcept { return wall_reading::of_real_clocks(); }
    virtual void add(scheduled_job& j, start_time first);
    // Refuses new jobs, and cancels all but the survivors. Returns how many one-shot jobs it has cancelled.
    std::size_t close(survivors keep) noexcept;
    // Cancels all, and lets go of the executor or thread.
    virtual void end() noexcept { close({}); }
    // Throws deadlock_error if it would wait for a coroutine that needs the calling thread.
    void cancel_and_wait();
    // Whether no other thread could resume its coroutines.
    virtual bool is_only_thread() const noexcept { return false; }
    // For the destructor of its owner: end(), a stop request, and a wait for the functions that other threads are
    // running.
    void tear_down() noexcept;

    // Closes it, and puts the waiting jobs in `all`. That must be empty, and keeps as much spare capacity as it had.
    void take_all(std::vector<task>& all);

    const std::string& name() const noexcept override { return name_; }
    // For a schedule whose jobs all go through run().
    statistics stats() const noexcept;

    // These take no lock. Each run of a periodic job enters anew. While a job waits on the wall clock, the first due
    // time may be only that for reading the clock again, which take_due() does.
    time_point first_due_time(bool with_periodic) const noexcept;
    std::uint64_t jobs_entered() const noexcept { return entered_.get(); }
    std::size_t jobs_waiting() const noexcept { return waiting_.get(); }
    std::size_t periodic_jobs() const noexcept { return series_.get(); } // waiting or running

    // For scheduled_job.
    bool repeat(scheduled_job& j, const std::exception_ptr& error, bool is_reported) noexcept;
    std::chrono::nanoseconds time_left(const scheduled_job& j) const noexcept;
    time_point runnable_at(const scheduled_job& j) const noexcept;
    void run_for_waiter(scheduled_job& j) noexcept;
    void on_finished(scheduled_job& j) noexcept;

protected:
    struct due_run {
        boost::intrusive_ptr<scheduled_job> job; // loose; null if nothing is due
        time_point due;
        std::optional<time_point> next; // of what is left
    };

    due_run take_due(time_point now, bool with_periodic = true) noexcept;
    // The first due time, and the rank of the first job.
    std::optional<std::pair<time_point, std::uint64_t>> peek() const noexcept;
    // Runs a job that has been taken, as a task of whatever pool the calling thread works for. A coroutine goes on on
    // `*executor`, if there is one.
    void run(scheduled_job& j, const boost::asio::any_io_executor* executor) noexcept;
    // Takes notice of a change to the wall clock. The caller must replan.
    void follow_wall_clock() noexcept;
    // No job will run from now on, so all settle with errc::shut_down, also those that are added later.
    void lose_executor() noexcept;

    // The first due time may have changed. Called with no lock held.
    virtual void replan() noexcept = 0;
    // Runs a job for a task that waits for it.
    virtual void run_nested(scheduled_job& j, time_point due) noexcept;
    // Whether this thread is one that the jobs are meant to run on, and has to wait for one of them.
    virtual bool may_help() const noexcept;
    virtual bool runs_in_real_time() const noexcept { return true; }
    virtual std::uint64_t next_rank() noexcept { return entered_.get(); }
    void report(std::exception_ptr error) const noexcept override;
    [[noreturn]] virtual void refuse();
    void withdraw(job& cancelled, errc) noexcept override;

private:
    using lock_type = std::unique_lock<spin_lock>;
    using job_list = boost::intrusive::list<scheduled_job, boost::intrusive::constant_time_size<false>>;

    std::shared_ptr<alarm_clock> timekeeper() const override { return alarm_clock::real(); }
    job_ptr termination_event() override;
    bool has_terminated() const noexcept override;
    std::vector<std::string> running_labels() const override;
    std::size_t begin_drain(duration grace) noexcept override;
    void cut_off(drain_report& report) override;

    void restart_after_jump(scheduled_job& j) noexcept;

    // These need `lock_`. Those that are given it may release it for a while.
    void follow_wall_clock(lock_type& lock) noexcept;
    void plan_on_wall_clock(lock_type& lock, scheduled_job& j);
    bool plan_next_run(lock_type& lock, scheduled_job& j) noexcept;
    time_point now_for(const scheduled_job& j) const noexcept;
    bool sets_the_plan(const scheduled_job& j) const noexcept;
    void begin_period(scheduled_job& j, time_point steady_due) noexcept;
    bool insert(scheduled_job& j) noexcept;
    void erase(scheduled_job& j) noexcept;
    void derive() noexcept;
    due_run take(scheduled_job& j) noexcept;
    template <class Predicate>
    void cancel_waiting_if(lock_type& lock, Predicate is_doomed) noexcept;
    bool begin_awaiting() noexcept;
    bool is_over() const noexcept { return closed_ && agenda_.size() == 0 && taken_.empty(); }
    void signal_if_over(lock_type& lock) noexcept;
    errc reason_to_cancel() const noexcept { return has_executor_ ? errc::cancelled : errc::shut_down; }

    const std::string name_;
    const error_handler on_error_;
    const bool reports_one_shots_;
    const boost::intrusive_ptr<failure_sink> failures_{new failure_sink(name_, on_error_)};
    task_stops stops_;
    run_tally tally_;

    mutable spin_lock lock_; // guards the rest; the atomic ones may also be read without it
    std::condition_variable_any job_finished_;
    agenda agenda_;
    job_list taken_;
    job_ptr termination_; // while a drain waits
    bool closed_ = false;
    bool has_executor_ = true;
    bool repeats_ = true;
    bool sealed_ = false; // for good: no later close() brings periodic jobs back
    unsigned awaiting_ = 0;
    counter entered_;
    std::uint64_t runs_taken_ = 0;
    std::uint64_t refused_ = 0;
    // derive() sets these from the agenda.
    counter series_;
    counter waiting_;
    std::atomic<time_point> first_one_shot_{never};
    std::atomic<time_point> first_periodic_{never};
};

} // namespace sluice::detail
