#pragma once

#include "admission/lifecycle.hpp"
#include "task/job_details.hpp"

#include <sluice/monitoring.hpp>
#include <sluice/statistics.hpp>

#include <boost/asio/any_io_executor.hpp>

#include <vector>

namespace sluice::detail {

struct service_parts;

// What a backend says to a task that is offered to it.
enum class verdict : unsigned char {
    accepted,
    dead, // it is a job that has been cancelled
    queue_full,
    key_full, // there may be room for tasks of other keys
    shut_down,
    no_thread
};

// Why a refused task was refused.
constexpr errc code_of(verdict v) noexcept {
    if (v == verdict::shut_down)
        return errc::shut_down;
    return v == verdict::no_thread ? errc::thread_start_failed : errc::queue_full;
}

constexpr bool lacks_room(verdict v) noexcept {
    return v == verdict::queue_full || v == verdict::key_full;
}

enum class offer_mode : unsigned char {
    may_block,    // the caller can wait to see whether another's thread factory succeeds
    never_blocks, // it cannot, but its task has a future that can bring bad news later
    may_line_up,  // it cannot, but can wait in the waiting line
    at_once       // the task must not be queued at all
};

// Where a service keeps its tasks and how it runs them: all that differs between an executor_service and a limiter.
// Every member may be called from any thread, with no lock held unless it says so.
class task_backend {
public:
    // A share in the service that keeps all its parts alive.
    virtual std::shared_ptr<service_parts> pin() noexcept = 0;
    // The host of its queued jobs.
    virtual const job_host& host() const noexcept = 0;
    // Names the service and its load for an error's text, with `state` among them.
    virtual std::string describe(const char* state) const = 0;

    // Takes the task only if it is accepted.
    virtual verdict try_accept(task& t, offer_mode mode) = 0;
    // Whether a task that is offered now will probably have to wait. A backend that knows may call note_wait() instead.
    virtual bool is_saturated() const noexcept { return false; }
    // The last of those who waited for room has left the line.
    virtual void on_line_emptied() noexcept {}

    // These two take tasks that have not started out of the service, and return an empty one if there is none. The
    // caller counts each, and then calls on_withdrawn().
    virtual task take_victim(const job* for_key_of) noexcept = 0;
    virtual task take_next() noexcept = 0;
    virtual void on_withdrawn() noexcept = 0;
    // The stamp of the task that has waited longest; `never` if there is none.
    virtual time_point oldest() noexcept = 0;
    virtual void set_capacity(std::size_t capacity) noexcept = 0;

    // Called under the shutdown_control's lock, so they must run no user code.
    virtual lifecycle::remaining remaining() noexcept = 0;
    virtual void enter_state(run_state state) noexcept = 0;
    // Called after that lock has been released.
    virtual void on_state_entered() noexcept = 0;
    // The steps of shutdown(), and of shutdown_now(), that only this kind of service has.
    virtual void before_shutdown() noexcept {}
    // A drain has shut the service down.
    virtual void on_drain(duration /*grace*/) noexcept {}
    // The clients that a stop would leave unserved, although they have no task yet.
    virtual std::size_t unaccepted() const noexcept { return 0; }
    // It puts any scheduled tasks in `out`, which is empty, and makes room there for all that take_next() will give.
    virtual void begin_hand_back(std::vector<task>& out) = 0;
    virtual void stop_running_tasks() noexcept = 0;

    // Throws deadlock_error, naming `call`, on a thread that the service's tasks might need in order to end.
    virtual void refuse_own_thread(const char* call, bool awaits_termination) const = 0;
    // Whether even a timed wait for termination is refused there.
    virtual bool refuses_timed_waits() const noexcept = 0;
    // The same for an operation whose handler would run on `context`, or in the calling coroutine.
    virtual void refuse_own_context(const void* /*context*/) const {}
    virtual void refuse_own_coroutine() const {}
    virtual void wait_idle() = 0;
    // What join() waits for before it shuts the service down.
    virtual void wait_for_no_work() = 0;

    // What it waits for after the termination.
    virtual void await_handlers() {}
    // Where the handler of an operation runs if it has no executor. Empty means system_executor.
    virtual boost::asio::any_io_executor handler_executor() const { return {}; }
    // Whether `j` can end only if the calling thread goes back to running handlers.
    virtual bool needs_this_thread(const job& j) noexcept = 0;
    // Calls `drop`, which takes tasks out of the service and then gives them to dispose().
    virtual void expect_disposals(const std::function<void()>& drop) noexcept { drop(); }
    // Destroys a task that was dropped on some thread that is not the user's.
    virtual void dispose(task /*dropped*/) noexcept {}
    virtual void report(std::exception_ptr error) const noexcept = 0;

    // The counters that admission does not keep. `submitted` is the number of tasks accepted.
    virtual statistics stats() const = 0;
    virtual task_timings timings() const = 0;
    virtual std::vector<std::string> running_labels() const = 0;

protected:
    ~task_backend() = default;
};

} // namespace sluice::detail
