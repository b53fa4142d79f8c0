#pragma once

#include <sluice/detail/spin_lock.hpp>
#include <sluice/task.hpp>
#include <sluice/this_task.hpp>

#include <boost/smart_ptr/intrusive_ptr.hpp>

#include <cstdint>
#include <string>

namespace sluice::detail {

class job;
using job_ptr = boost::intrusive_ptr<job>;

// A queue that holds jobs and must hear when one is cancelled.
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
    job_waiter* next_ = nullptr;
    std::uint64_t ticket_ = 0;
    milestone until_;
};

// What few jobs have, kept apart so that the rest stay small. It does not change once the job is offered.
struct job_details : recycled {
    std::string label;
    int priority = 0;
    time_point start_by = never;
    time_point end_by = never;
    time_point offered = never; // with timings on, for a job that a waiter runs out of turn
};

// A task with an outcome: the state shared by a queue entry, a future and its waiters.
//
//     loose <--> queued          enter, claim
//     loose ---> running         start
//     running -> queued          enter again, for a periodic job
//     loose, queued -> ended     cancel, abandon: the body never runs
//     running -> ended           complete
//
// Whoever makes a transition, under `lock_`, owns the callable until the next one. The outcome is set once: on the way
// to `ended`, or earlier by a cancel while running.
class SLUICE_DECL job : public recycled {
public:
    job() noexcept = default;
    job(const job&) = delete;
    job& operator=(const job&) = delete;

    // The queue's side. Each fails if the job has been cancelled.
    bool enter(job_host& host) noexcept;
    bool claim(const job_host& host) noexcept;
    bool start() noexcept;
    bool is_queued() const noexcept;
    // After start(): runs the body, or fails with `veto` instead. Returns whether it failed.
    bool complete(std::exception_ptr veto = nullptr) noexcept;
    // Says what abandon() will settle with. `text` may be null.
    void set_reason(errc why, std::exception_ptr text) noexcept;
    // Ends a loose job whose task is being destroyed.
    void abandon() noexcept;

    // The future's side.
    bool cancel(errc why, bool stop) noexcept;
    bool cancel_unstarted(errc why) noexcept;
    void request_stop() noexcept;
    std::stop_token stop_token();
    // The cancellation of an asynchronous operation that waits for this job to finish.
    virtual void interrupt(bool may_stop) noexcept;

    bool reached(milestone m) const noexcept { return reached_.load(std::memory_order_acquire) >= m; }
    // Once decided: errc{} if the body returned or threw.
    errc error() const noexcept { return error_; }
    bool succeeded() const noexcept { return succeeded_; }
    // Once decided without a value: the exception to throw. The last reader takes it.
    std::exception_ptr exception() const;
    std::exception_ptr take_exception() noexcept;
    void drop_exception() noexcept;
    virtual void* result() noexcept { return nullptr; }

    // Wakes `w` at once if its milestone has passed. A non-zero `ticket` lets it be detached.
    void attach(job_waiter& w, std::uint64_t ticket = 0) noexcept;
    // Null if that waiter has been woken, or is about to be.
    job_waiter* detach(std::uint64_t ticket) noexcept;
    static std::uint64_t new_ticket() noexcept;

    // Runs the job here if it is waiting in the calling task's own pool. Returns when to try again.
    virtual time_point help();
    bool is_at(const job_host* pool) const noexcept;
    // For a pool that leaves its jobs loose, since it counts no capacity.
    void set_home(job_host& pool) noexcept { host_ = &pool; }

    std::string_view label() const noexcept { return details ? std::string_view(details->label) : std::string_view(); }

    std::unique_ptr<job_details> details;
    void* link = nullptr; // belongs to the queue that holds the job

protected:
    virtual ~job() = default;
    virtual void invoke() {}
    virtual void destroy_callable() noexcept {}
    // Called when the body has returned, or was vetoed. True keeps the job alive: it has entered its queue again.
    virtual bool repeats(const std::exception_ptr&, bool /*is_veto*/) noexcept { return false; }

private:
    enum class phase : unsigned char { loose, queued, running, ended };

    bool end_unstarted(std::unique_lock<spin_lock>& lock, errc why) noexcept;
    void announce(std::unique_lock<spin_lock>& lock, milestone m) noexcept;

    friend void intrusive_ptr_add_ref(job* j) noexcept { j->references_.fetch_add(1, std::memory_order_relaxed); }
    friend void intrusive_ptr_release(job* j) noexcept {
        if (j->references_.fetch_sub(1, std::memory_order_acq_rel) == 1)
            delete j;
    }

    job_host* host_ = nullptr;
    job_waiter* waiters_ = nullptr; // newest first
    std::exception_ptr exception_;
    std::stop_source stop_{std::nostopstate}; // made on first use
    atomic<std::uint32_t> references_{0};
    mutable spin_lock lock_; // guards the rest; the outcome is also readable after `reached_`
    atomic<milestone> reached_{milestone{}};
    phase phase_ = phase::loose;
    errc error_{};
    errc reason_ = errc::shut_down;
    bool succeeded_ = false;
    bool stop_requested_ = false;
};

// The task that runs `j`, or abandons it.
SLUICE_DECL task to_task(job_ptr j) noexcept;

// Blocks until `j` reaches `m`, or returns false at `deadline`. Throws cancelled_error if the calling task is asked to
// stop, and deadlock_error if the wait could never end.
SLUICE_DECL bool wait_for(job& j, milestone m, time_point deadline = never);
// Ignores stop requests, and does not wait for a body that this thread is running.
SLUICE_DECL void wait_until_finished(job& j) noexcept;

} // namespace sluice::detail
