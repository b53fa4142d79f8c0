#pragma once

#include <sluice/detail/task_handle.hpp>
#include <sluice/duration.hpp>

#include <boost/asio/execution_context.hpp>

#include <atomic>
#include <functional>
#include <memory>

namespace sluice::detail {

// Does the I/O of a pool's execution context on the pool's own workers. A build has one of two kinds; or on Windows a
// third, which leaves the I/O to a thread of Asio's.
//
// The tuned driver *collects* finished operations, and puts them in the pool's queue. The portable driver cannot take
// them from Asio, so it *runs* them, and a worker calls it as it would a task. Only until the context has its first
// I/O object, when all that can finish is a resolver's operation, does that one collect too.
class io_driver {
public:
    class client {
    public:
        // Queues a finished operation. It is called on any thread, with none of Asio's locks held.
        virtual void queue_completion(task&& t) noexcept = 0;
        // Runs `c` as if the calling worker had taken it from the queue; or puts it there, and returns false.
        virtual bool run_completion(closure& c) noexcept = 0;
        virtual std::size_t threads() const noexcept = 0;
        // One unit of outstanding work, for what the driver has taken and has yet to queue.
        virtual void add_work() noexcept = 0;
        virtual void remove_work() noexcept = 0;

    protected:
        ~client() = default;
    };

    // Whether posted functions and completions must start in the order that they have on an asio::thread_pool, which
    // is not quite the same on one thread as on several.
    enum class ordering { none, of_one_thread, of_several_threads };

    // It may be used after the context has gone.
    static std::shared_ptr<io_driver> install(boost::asio::execution_context& context, client& c, ordering order);

    static const bool is_portable;

    // For any thread.

    // Each of these becomes true at most once. A resolver does not count as an I/O object.
    bool has_io_objects() const noexcept { return has_io_objects_.load(std::memory_order_acquire); }
    bool runs_operations() const noexcept { return has_io_objects() && is_portable; }
    // Whether an operation has begun and its handler has not returned. If none has, this may end a wait().
    virtual bool has_pending() noexcept = 0;
    // Whether it holds a posted function; or, if there are workers, an operation has finished since one last looked.
    virtual bool has_news(bool /*has_workers*/) const noexcept { return false; }
    // Ends the current wait(), or else the next.
    virtual void wake() noexcept = 0;
    // For a function that is being posted while there are I/O objects. Returns true if the driver has taken it, to run
    // it in turn. Otherwise the caller queues it.
    virtual bool take_post(task& t) = 0;
    // How many functions it has run, or will run, without their passing through the pool's queue.
    std::uint64_t bypassed_queue() const noexcept { return bypassed_queue_.load(); }
    // Whether the calling thread is no worker, and yet completes the context's operations.
    virtual bool is_on_asios_thread() noexcept { return false; }
    // Waits for the other threads that are calling the client. The context's services must have been shut down.
    virtual void close() noexcept {}

    // For workers.

    // Calls `loop`, during which the thread has the cache through which Asio recycles handlers and coroutine frames.
    virtual void serve(const std::function<void()>& loop) noexcept = 0;
    // Blocks until an operation has finished, wake() is called or `deadline` passes; it may return early. After true,
    // the caller must call queue_collected().
    virtual bool wait(time_point deadline) noexcept = 0;
    virtual void queue_collected() noexcept {}
    // Queues some of what is ready now. Returns whether there was any.
    virtual bool collect() noexcept { return false; }
    // For a worker that has other things to run: collects or runs what is ready, so that I/O does not starve.
    virtual void catch_up() noexcept = 0;
    // Queues the next steps of the composed operations that the last handler began, which had to wait for its return.
    virtual void end_handler() noexcept {}
    // Returns true if the operations that this worker has ended since the last call may have been the last.
    virtual bool settle() noexcept = 0;

    // These two are for a driver that runs_operations(), and return whether they have run one. If none is ready, and no
    // other worker is in the reactor, the second calls `sleep`. Only inside that call can wait() block.
    virtual bool run_next() noexcept { return false; }
    virtual bool run_next_or(const std::function<void()>& /*sleep*/) noexcept { return false; }

    // While this is true no handler may run, since the worker holds the reactor or counts as idle.
    bool is_collecting_here() const noexcept { return collecting == this; }

    // The first function that an operation dispatches to its pool is its handler, and not a second piece of work. If
    // `c` is that function, this runs and frees it, and returns true.
    bool run_if_handler(closure& c) noexcept {
        if (completing != this)
            return false;
        completing = nullptr;
        run_handler(c);
        return true;
    }

protected:
    ~io_driver() = default;

    virtual void run_handler(closure& c) noexcept = 0;

    static inline constinit thread_local const io_driver* collecting = nullptr;
    static inline constinit thread_local const io_driver* completing = nullptr;
    std::atomic<bool> has_io_objects_{false};
    alignas(64) std::atomic<std::uint64_t> bypassed_queue_{0};
};

} // namespace sluice::detail
