#pragma once

#include "core/report.hpp"
#include "task/context_watch.hpp"
#include "workers/idle_waiters.hpp"
#include "workers/outstanding_work.hpp"
#include "workers/worker.hpp"

namespace sluice::detail {

// A thread_pool or an executor_service, as its executors and its workers see it. It holds the parts that the two kinds
// share, and the derived class has the queues and the threads.
//
// It is owned jointly by the pool object and its threads, and by outstanding work that outlives them.
class engine : private io_driver::client,
               private parking_lot::client,
               private outstanding_work::client,
               public std::enable_shared_from_this<engine> {
public:
    engine(boost::asio::execution_context& context, std::string name, error_handler on_error,
           io_driver::ordering order);
    virtual ~engine() = default;

    // Queues what may not be refused. After close(), it destroys it.
    void post(task&& t) {
        if (!io_->has_io_objects() || !post_through_driver(t))
            enqueue(std::move(t));
    }
    virtual void defer(task&& t) { post(std::move(t)); }
    virtual void run_inline(closure& c) noexcept = 0;
    // These two are explained in engine_calls.hpp.
    virtual task hosted(task t) = 0;
    virtual void make_helpable(job&) {}
    // An executor is being asked for its context, as when an I/O object is made.
    virtual void expect_io() noexcept {}

    std::size_t threads() const noexcept override = 0;
    // Whether no second worker can exist.
    virtual bool has_only_one_thread() const noexcept { return threads() == 1; }
    bool is_worker() const noexcept { return this_worker_binding.pool == this; }
    bool may_run_inline() const noexcept { return is_worker() && !io_->is_collecting_here(); }
    // Throws deadlock_error on a worker.
    void refuse_worker(const char* call) const;
    void wait_idle();

    boost::asio::execution_context& context() const noexcept { return context_; }
    const std::string& name() const noexcept { return name_; }
    const error_handler& on_error() const noexcept { return on_error_; }
    void report(std::exception_ptr error) const noexcept { detail::report(on_error_, name_, std::move(error)); }
    template <class... Args>
    void call_hook(Args&&... args) const noexcept {
        detail::call_hook(on_error_, name_, std::forward<Args>(args)...);
    }

    io_driver& io() const noexcept { return *io_; }
    parking_lot& lot() noexcept { return lot_; }
    outstanding_work& outstanding() noexcept { return work_; }
    idle_waiters& idlers() noexcept { return idlers_; }
    // The futures, limiters and schedulers that must not outwait the pool.
    context_watch& dependents() const noexcept { return *dependents_; }

    // The end of teardown, once the workers have left and Asio's services are shut down: destroys what is queued.
    void close() noexcept;

protected:
    // Prepares for the pool's destruction, and returns whether that is on one of its workers.
    bool orphan_this_worker() noexcept;
    // For a task that is about to wait outside the queue, where a stop would not find its future.
    void watch_future(task& t);

    void queue_completion(task&& t) noexcept final;
    virtual void enqueue(task&& t) = 0;
    // Destroys one queued thing, if there is one.
    virtual bool discard_one() noexcept = 0;
    virtual void refuse_posts() noexcept = 0;
    // Called when every worker is asleep with nothing to do. True wakes them all.
    virtual bool ends_when_quiet() noexcept = 0;

private:
    bool post_through_driver(task& t);
    void add_work() noexcept final { work_.add(); }
    void remove_work() noexcept final { work_.remove(1); }
    bool on_quiet() noexcept final;
    std::shared_ptr<void> pin() noexcept final { return shared_from_this(); }

    boost::asio::execution_context& context_;
    const std::string name_;
    const error_handler on_error_;
    const std::shared_ptr<io_driver> io_;
    const std::shared_ptr<context_watch> dependents_; // after the driver, so that it hears first of the context's end
    outstanding_work work_{*this, *io_};
    parking_lot lot_{*this, *io_};
    idle_waiters idlers_;
};

// Whether the calling thread is known to be the only one that runs `context`.
inline bool is_only_thread_of(const boost::asio::execution_context* context) noexcept {
    const engine* const pool = this_worker_binding.pool;
    return only_thread_of::count(context) > 0 || (pool && pool->has_only_one_thread() && &pool->context() == context);
}

} // namespace sluice::detail
