#pragma once

#include <sluice/detail/job.hpp>

#include <boost/intrusive/list.hpp>

namespace sluice::detail {

class task_frame;

// Whether the calling thread is inside a strand, or any other kind of serial executor. A wait there runs no other task.
bool in_serial_executor() noexcept;

// A pool, as one of its tasks that waits for another sees it.
class task_runner : public job_host {
public:
    // While one exists, the calling worker is blocked on a job, with no time limit.
    class blocked_worker : public boost::intrusive::list_base_hook<> {
    public:
        enum class cause : unsigned char { lacks_stack, cannot_run_it };

        // Throws deadlock_error if the pool can have no more workers, and each of them then either lacks the stack to
        // run the queued job that it waits for, or waits for a job that a blocked worker is inside.
        blocked_worker(task_runner* pool, const job& awaited, cause why = cause::lacks_stack);
        blocked_worker(const blocked_worker&) = delete;
        ~blocked_worker() { leave(); }

    private:
        bool is_stuck() const noexcept;
        void leave() noexcept;

        task_runner* const pool_;
        const job& awaited_;
        const cause cause_;
        const task_frame* const frame_; // it and those outside it cannot change while this is in the list
    };

    // Runs `j` on this thread, if it is still waiting in this pool.
    virtual void run_here(job& j) noexcept = 0;
    virtual bool has_free_worker() const noexcept = 0;
    // Whether no other worker can exist.
    virtual bool is_single_threaded() const noexcept = 0;

protected:
    ~task_runner() = default;

    virtual std::size_t worker_count() const noexcept = 0;
    virtual bool add_worker() noexcept = 0;

private:
    mutex mutex_; // guards `blocked_`
    boost::intrusive::list<blocked_worker> blocked_;
};

// What came of a waiter's attempt to run the job that it waits for.
struct help_result {
    bool ran = false;
    bool lacks_stack = false; // it should block inside a task_runner::blocked_worker
    time_point retry_at = never;
};

// For a thread that is about to wait for `j` with no time limit: runs `j` here if that is allowed, passing on a request
// on `stop`. Throws deadlock_error if the wait could never end.
help_result help_with(job& j, const std::stop_token& stop);

} // namespace sluice::detail
