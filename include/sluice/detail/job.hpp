#pragma once

#include <sluice/detail/counted.hpp>
#include <sluice/detail/spin_lock.hpp>
#include <sluice/detail/task_handle.hpp>
#include <sluice/this_task.hpp>

#include <boost/smart_ptr/intrusive_ptr.hpp>

#include <cstdint>
#include <string>

namespace sluice::detail {

class job;
class carried_value;
class failure_sink;
class task_owner;
struct job_details;
struct coroutine_body;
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

// A task with an outcome: the state shared by a queue entry, a future and its waiters.
//
//     loose <--> queued          enter, claim
//     loose ---> running         start
//     running -> queued          enter again, for a periodic job
//     loose, queued -> ended     cancel, expire, abandon: the body never runs
//     running -> ended           finish
//
// Whoever makes a transition, under `lock_`, owns the callable until the next one. The outcome is set once: on the way
// to `ended`, or earlier by a cancel while running.
class SLUICE_DECL job : public recycled, public counted<job> {
public:
    job() noexcept;

    // For whoever holds the task. The first three fail if the job has been cancelled.
    bool enter(job_host& host) noexcept;
    bool claim(const job_host& host) noexcept;
    bool start() noexcept;
    bool is_queued() const noexcept;
    bool is_running() const noexcept;
    // For a pool that leaves its jobs loose, since it counts no capacity.
    void set_home(job_host& pool) noexcept { host_ = &pool; }
    bool is_at(const job_host* pool) const noexcept;
    // Says what abandon() will settle with. `text` may be null.
    void set_reason(errc why, std::exception_ptr text) noexcept;
    // Ends a loose job whose task is being destroyed.
    void abandon() noexcept;

    // For run_task(), in this order after start().
    bool is_coroutine() const noexcept { return is_coroutine_; }
    // A limiter's permit has no body, so it is ended where another task would be handed to the user.
    virtual bool is_permit() const noexcept { return false; }
    virtual bool is_periodic() const noexcept { return false; }
    virtual void invoke() {}
    virtual coroutine_body make_coroutine();
    // True keeps the job alive: it has entered its queue again. It may replace `error`.
    virtual bool repeats(std::exception_ptr& /*error*/, bool /*is_reported*/) noexcept { return false; }
    virtual void destroy_callable() noexcept {}
    // Settles with `why`, else with `error`, else with the value. Returns false if a cancel came first.
    bool finish(std::exception_ptr error = nullptr, errc why = {}) noexcept;

    // For the future, and for deadlines. With `stop`, even a cancel that comes too late to decide the outcome asks a
    // running job to stop.
    bool cancel(errc why, bool stop) noexcept;
    bool cancel_unstarted(errc why) noexcept;
    // The same for a deadline. The job's owner explains it, and may choose where the captures are destroyed.
    bool expire_unstarted(errc why) noexcept;
    void request_stop() noexcept;
    bool stop_requested() const noexcept;
    std::stop_token stop_token();
    // The cancellation of an asynchronous operation that waits for this job to finish.
    virtual void interrupt(bool may_stop) noexcept;

    // Its executor will run nothing more. The job settles with errc::shut_down, unless a thread is inside it and it
    // ends there. A coroutine's run says when that is so, with the other two.
    void lose_executor() noexcept;
    void resumed() noexcept;
    void suspended() noexcept;

    bool reached(milestone m) const noexcept { return reached_.load(std::memory_order_acquire) >= m; }
    // Once decided: errc{} if the body returned or threw.
    errc error() const noexcept { return error_; }
    bool succeeded() const noexcept { return succeeded_; }
    virtual void* result() noexcept { return nullptr; }
    // Once decided without a value: the exception to throw, which then counts as read. The last reader takes it.
    std::exception_ptr exception();
    std::exception_ptr take_exception() noexcept;
    void mark_read() noexcept { is_read_.store(true, std::memory_order_relaxed); }
    // Once decided with a value: these throw std::future_error if that has been moved out. After the second, it has.
    void require_value() const;
    void take_value();
    // The last reader has gone. The value or the exception is destroyed now, or as soon as there is one.
    void release_outcome() noexcept;
    // Where an exception that nobody reads is reported; null is stderr. Whoever holds the task sets it, and others may
    // read it once the body has decided the outcome.
    failure_sink* failures() const noexcept { return failures_.get(); }
    // It keeps the sink that it has if only that one has a hook.
    void prefer_failures(failure_sink* sink) noexcept;

    // A job made only to carry options or a coroutine has no future: its exception is reported as a bare task's is.
    bool has_future() const noexcept { return has_future_; }
    void set_has_future(bool has) noexcept { has_future_ = has; }
    bool is_shared() const noexcept { return is_shared_.load(std::memory_order_relaxed); }
    void set_shared() noexcept { is_shared_.store(true, std::memory_order_relaxed); }

    // Whether its task was given to the user, who may keep it for any length of time.
    bool is_handed_back() const noexcept { return is_handed_back_.load(); }
    void set_handed_back() noexcept { is_handed_back_.store(true); }

    // Wakes `w` at once if its milestone has passed. It does not touch the job after that.
    void attach(job_waiter& w) noexcept;
    // False if `w` has been woken, or is about to be.
    bool detach(job_waiter& w) noexcept;

    // The same two for the next stop request, for one waiter at a time. The first fails once for each request that came
    // while there was no waiter.
    bool attach_for_stop(job_waiter& w) noexcept;
    bool detach_from_stop() noexcept;

    // When the calling task may run this job instead of waiting for it: time_point::min() means now.
    virtual time_point runnable_at() noexcept;
    virtual void run_for_waiter() noexcept;

    int priority() const noexcept { return priority_; }
    void set_priority(int priority) noexcept { priority_ = priority; }

    // What few jobs have. Only whoever holds the task may call these two; others may call owner().
    const job_details* details() const noexcept { return details_.get(); }
    job_details& edit_details();
    std::string_view label() const noexcept;
    // The service that the job was last offered to, if it asked to hear of it and still exists.
    std::shared_ptr<task_owner> owner() const noexcept;
    void set_owner(std::weak_ptr<task_owner> owner);
    // For whoever holds the task. They take the lock, since a cancel drops the request context.
    bool has_context() const noexcept;
    void set_context(std::unique_ptr<carried_value> context);

protected:
    virtual ~job();
    void set_coroutine() noexcept { is_coroutine_ = true; }
    virtual void destroy_result() noexcept {}

private:
    friend counted;
    friend class job_container;
    enum class phase : unsigned char { loose, queued, running, ended };
    enum class activity : unsigned char { executing, suspended, has_no_executor };
    using lock_type = std::unique_lock<spin_lock>;

    void end_unstarted(lock_type& lock, errc why, task_owner* disposer = nullptr) noexcept;
    void announce(lock_type& lock, milestone m) noexcept;
    job_waiter*& waiters_for(milestone m) noexcept { return waiters_[m == milestone::finished]; }
    void unlink(job_waiter& w) noexcept;
    void discard_outcome() noexcept;
    void report_unread(std::exception_ptr error) noexcept;

    atomic<bool> is_read_{false};
    atomic<bool> is_shared_{false};
    bool is_coroutine_ = false; // only whoever holds the task sets these two
    bool has_future_ = true;
    void* entry_ = nullptr; // see job_container; guarded by that container's lock

    job_host* host_ = nullptr;
    job_waiter* waiters_[2] = {}; // the oldest that waits for it to settle, and to finish
    job_waiter* stop_waiter_ = nullptr;
    std::exception_ptr exception_;
    std::stop_source stop_{std::nostopstate}; // made on first use
    std::unique_ptr<job_details> details_;
    boost::intrusive_ptr<failure_sink> failures_;
    mutable spin_lock lock_; // guards this group; the outcome is also readable after `reached_`
    atomic<milestone> reached_{milestone{}};
    phase phase_ = phase::loose;
    errc error_{};
    errc reason_ = errc::shut_down;
    bool succeeded_ = false;
    bool stop_requested_ = false;
    bool has_reader_ = true;

    unsigned char unheard_stops_ = 0;

    std::atomic<activity> activity_{activity::executing};
    std::atomic<bool> is_value_taken_{false};
    std::atomic<bool> is_handed_back_{false};
    int priority_ = 0; // set by whoever holds the task
};

// The task that runs `j`, or abandons it.
SLUICE_DECL task to_task(job_ptr j) noexcept;

// The same for a job that has just been made, whose maker keeps a reference too.
inline task to_first_task(job& j) noexcept {
    j.add_unshared_references(1);
    return to_task(job_ptr(&j, false));
}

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
