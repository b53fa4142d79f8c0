#pragma once

#include "core/counter.hpp"
#include "workers/current_strand.hpp"

#include <sluice/detail/spin_lock.hpp>
#include <sluice/detail/task_handle.hpp>
#include <sluice/duration.hpp>

#include <boost/asio/detail/scheduler.hpp>
#include <boost/asio/detail/scheduler_thread_info.hpp>
#include <boost/asio/execution_context.hpp>

namespace sluice::detail {

using operation_list = boost::asio::detail::op_queue<boost::asio::detail::scheduler_operation>;

// Asio's I/O for a pool's context. Its completions go through the pool's own queue and run as any posted function does,
// so the two keep the order that they have in Asio's single queue.
//
// Asio's I/O services hand finished operations to the context's scheduler. One is installed here, as asio::thread_pool
// installs its own, but it is never run. Operations leave it in three ways:
//  - epoll is called from here, by wait() and poll();
//  - one that is cancelled, or done at once, makes the scheduler interrupt what it takes for its reactor. That is this
//    object, which passes the operation to the client before the call that finished it returns;
//  - the next step of a composed operation waits in the worker's thread_scope until the current handler returns.
//
// Asio makes its epoll descriptor with the first I/O object. Until then only a resolver can finish an operation, and
// wait() sleeps on the scheduler's condition variable.
class reactor final : private boost::asio::detail::scheduler_task {
public:
    class client {
    public:
        // Queues `finished` as tasks. It is called on any thread, which holds none of the scheduler's locks.
        virtual void post_finished(operation_list& finished) noexcept = 0;
        // Queues as many of them as it can with the scheduler's mutex held.
        virtual void post_quietly(operation_list& finished) noexcept = 0;

    protected:
        ~client() = default;
    };

    // Makes the calling thread one of the scheduler's, as run() would. That also gives it the cache through which Asio
    // recycles handlers and coroutine frames.
    class thread_scope {
    public:
        explicit thread_scope(reactor& r) noexcept : on_call_stack_(&r.scheduler_, info_) {}

        // The operations that are to be queued when the current handler returns.
        operation_list& deferred() noexcept { return info_.private_op_queue; }
        void defer(task&& t);

        // These two are explained in engine_calls.hpp.
        bool expects_handler() noexcept { return std::exchange(expects_handler_, false); }
        void hold_exception() noexcept { info_.capture_current_exception(); }

        // For a thread that outlives the scheduler, whose address another may be given.
        void detach() noexcept;

    private:
        friend reactor;

        boost::asio::detail::scheduler_thread_info info_{};
        boost::asio::detail::call_stack<boost::asio::detail::thread_context,
                                        boost::asio::detail::thread_info_base>::context on_call_stack_;
        bool expects_handler_ = false;
    };

    reactor(boost::asio::execution_context& context, client& c);

    // Blocks until operations are ready, wake() is called or `deadline` passes; it may return early. If it or poll()
    // returns true, the caller must empty ready() and call release(), and nobody else can poll until then.
    bool wait(time_point deadline) noexcept;
    // Collects what is ready now, unless another thread is doing so.
    bool poll() noexcept;
    operation_list& ready() noexcept { return ready_; }
    void release() noexcept { polling_.store(false, std::memory_order_release); }
    // Ends the current wait(), or else the next.
    void wake() noexcept;

    // Makes `out` of the first of `operations`. Only a thread with a thread_scope may run it.
    void pop_into(operation_list& operations, closure& out) noexcept;
    // Whether descriptors that were found ready still wait in the pool's queue. Polling again could report them twice.
    bool has_queued_events() const noexcept { return events_queued_.load(std::memory_order_relaxed); }

    // The operations that have begun, and whose handlers have not returned. For workers.
    long pending() const noexcept { return outstanding_work_->load() - own_work; }
    // The same question for any thread, even after close().
    bool has_pending() const noexcept;
    // A worker counts in its thread_scope the operations that it begins and ends. Those begun must be added before they
    // are queued. Those ended may be subtracted later, and subtract_ended() returns true if they were the last.
    void add_begun(thread_scope& scope) noexcept;
    bool subtract_ended(thread_scope& scope) noexcept;

    // Lets go of the scheduler, which is about to be destroyed. No other worker may be left.
    void close() noexcept;

private:
    struct completion;
    class locator;

    static constexpr long own_work = 1; // keeps the scheduler from stopping itself

    static boost::asio::detail::scheduler_task* on_first_io_object(boost::asio::execution_context& context);
    void run(long, operation_list&) override {}
    void interrupt() override;
    void post_unlocked() noexcept;
    void wait_without_epoll(long microseconds) noexcept;
    bool keep_if_ready() noexcept;

    boost::asio::detail::scheduler& scheduler_;
    client& client_;
    const boost::asio::detail::scheduler::get_task_func_type make_epoll_;
    atomic<scheduler_task*> epoll_{nullptr}; // set once, under the scheduler's mutex
    bool waits_on_scheduler_ = false;        // guarded by the scheduler's mutex
    bool expects_marker_ = false;            // guarded by the same
    unsigned foreign_interrupts_ = 0;        // calls of interrupt() under way outside the workers; guarded by the same

    mutable spin_lock close_lock_;        // guards `outstanding_work_` for threads that are not workers
    std::atomic<long>* outstanding_work_; // the scheduler's count, or `work_after_close_`
    std::atomic<long> work_after_close_{own_work};

    alignas(cache_line) atomic<bool> polling_{false}; // guards `ready_`, and the calls of epoll
    operation_list ready_;
    atomic<bool> woken_{false};
    atomic<bool> events_queued_{false};
};

} // namespace sluice::detail
