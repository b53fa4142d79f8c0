#pragma once

#include <sluice/detail/counted.hpp>
#include <sluice/detail/job_body.hpp>
#include <sluice/detail/job_outcome.hpp>
#include <sluice/detail/job_settings.hpp>
#include <sluice/detail/job_stop.hpp>
#include <sluice/detail/task_handle.hpp>
#include <sluice/this_task.hpp>

#include <boost/smart_ptr/intrusive_ptr.hpp>

namespace sluice::detail {

using job_ptr = boost::intrusive_ptr<job>;

// Something that holds queued jobs, and must hear when one is cancelled or expires.
class job_host {
public:
    // `j` was queued here and has been taken back for `why`. The host must stay alive until this is called.
    virtual void withdraw(job& j, errc why) noexcept = 0;

protected:
    ~job_host() = default;
};

enum class milestone : unsigned char {
    decided = 1, // the outcome is known
    settled,     // and a cancel has given back the capacity, or requested the stop
    finished     // and the body, if it started, has returned and its captures are gone
};

// Woken once, with no lock held, unless it is detached first.
class SLUICE_DECL job_waiter {
public:
    explicit job_waiter(milestone until) noexcept : until_(until) {}
    virtual void wake() noexcept = 0;

protected:
    ~job_waiter() = default;

private:
    friend job;
    // A ring of the waiters for one milestone, guarded by the job's lock. Both are null outside it.
    job_waiter* next_ = nullptr;
    job_waiter* previous_ = nullptr;
    milestone until_;
};

// A task with an outcome: the state shared by a queue entry, a future and its waiters. This class decides who gets the
// task, and wakes those who wait for it. Its body, outcome, stop requests and settings are classes of their own.
//
//     loose <--> queued          enter, claim
//     loose ---> running         start
//     running -> queued          enter again, for a periodic job
//     loose, queued -> ended     cancel, expire, abandon: the body never runs
//     running -> ended           finish
//
// Whoever makes a transition, under `lock_`, owns the callable until the next one. The outcome is set once: on the way
// to `ended`, or earlier by a cancel while running.
class SLUICE_DECL job : public job_body, public recycled, public counted<job> {
public:
    // For whoever holds the task. These fail if the job has been cancelled.
    bool enter(job_host& host) noexcept;
    bool claim(const job_host& host) noexcept;
    bool start() noexcept;
    // Says what abandon() will settle with. `text` may be null.
    void set_reason(errc why, std::exception_ptr text) noexcept;
    // Ends a loose job whose task is being destroyed.
    void abandon() noexcept;
    // The body has returned, so a time-out no longer decides. Returns the errc of a cancel or time-out that came first.
    errc leave_deadline() noexcept;
    // Settles with `why`, else with `error`, else with the value. Returns false if a cancel came first.
    bool finish(std::exception_ptr error = nullptr, errc why = {}) noexcept;

    // For the future, and for deadlines. With `stops`, even a cancel that comes too late to decide the outcome asks a
    // running job to stop.
    bool cancel(errc why, bool stops) noexcept;
    bool cancel_unstarted(errc why) noexcept;
    // The same for a deadline. The job's owner explains it, and may choose where the captures are destroyed.
    bool expire_unstarted(errc why) noexcept;
    void request_stop() noexcept;
    // The cancellation of an asynchronous operation that waits for this job to finish.
    virtual void interrupt(bool may_stop) noexcept;
    // Its executor will run nothing more. The job settles with errc::shut_down, unless a thread is inside it and it
    // ends there.
    void lose_executor() noexcept;
    // The last reader has gone. The value or the exception is destroyed now, or as soon as there is one.
    void release_outcome() noexcept;

    bool is_queued() const noexcept;
    bool is_running() const noexcept;
    // Whether it waits in `pool`. A thread_pool never calls enter(), and calls set_home() instead.
    bool is_at(const job_host* pool) const noexcept;
    void set_home(job_host& pool) noexcept { host_ = &pool; }
    // When the calling task may run this job instead of waiting for it: time_point::min() means now.
    virtual time_point runnable_at() noexcept;
    virtual void run_for_waiter() noexcept;
    // Whether it is known that no other thread could run it, or resume it.
    virtual bool needs_this_thread() noexcept;

    // A job whose work is done by others, one after another, gives the one that is under way.
    virtual job_ptr current_part() noexcept { return this; }

    bool reached(milestone m) const noexcept { return reached_.load(std::memory_order_acquire) >= m; }
    bool outcome_is(errc why) const noexcept { return reached(milestone::decided) && outcome.error() == why; }

    // Wakes `w` at once if its milestone has passed. It does not touch the job after that.
    void attach(job_waiter& w) noexcept;
    // False if `w` has been woken, or is about to be.
    bool detach(job_waiter& w) noexcept;

protected:
    virtual ~job();

private:
    friend counted;
    friend class job_container;

    enum class phase : unsigned char { loose, queued, running, ended };
    using lock_type = std::unique_lock<spin_lock>;

    void end_unstarted(lock_type& lock, errc why, bool stops = false, task_owner* disposer = nullptr) noexcept;
    void announce(lock_type& lock, milestone m) noexcept;
    job_waiter*& waiters_for(milestone m) noexcept { return waiters_[m == milestone::finished]; }
    void unlink(job_waiter& w) noexcept;
    void discard_outcome() noexcept;

    void* entry_ = nullptr; // see job_container; guarded by that container's lock
    job_host* host_ = nullptr;
    job_waiter* waiters_[2] = {}; // the oldest that waits for it to settle, and to finish
    mutable spin_lock lock_;      // guards these, and the outcome until it is decided
    atomic<milestone> reached_{milestone{}};
    phase phase_ = phase::loose;
    errc reason_ = errc::shut_down;
    bool has_reader_ = true;
    bool has_left_deadline_ = false;

public:
    job_outcome outcome;
    job_stop stop;
    job_settings settings;
};

// The task that runs `j`, or abandons it.
SLUICE_DECL task to_task(job_ptr j) noexcept;

// The same for a job that has just been made, whose maker keeps a reference too.
inline task to_first_task(job& j) noexcept {
    j.add_unshared_references(1);
    return to_task(job_ptr(&j, false));
}

// Gives `j` the request context of the calling task, if that has one.
SLUICE_DECL void inherit_context(job& j);

// Blocks until `j` reaches `m`, or returns false at `deadline`. Throws cancelled_error if the calling task is asked to
// stop, and deadlock_error if the wait could never end.
SLUICE_DECL bool wait_for(job& j, milestone m, time_point deadline = never);
// Ignores stop requests, and does not wait for a body that this thread is running.
SLUICE_DECL void wait_until_finished(job& j) noexcept;
// Cancels `j`, and waits as above. Returns what the cancel returned. Throws deadlock_error if `j` needs this thread.
SLUICE_DECL bool cancel_and_wait(job& j);

// Ends a job that has no body and only marks an event.
inline void signal(job& j, std::exception_ptr error = nullptr) noexcept {
    if (j.start())
        j.finish(std::move(error));
}

} // namespace sluice::detail
