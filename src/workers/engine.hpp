#pragma once

#include "core/report.hpp"
#include "core/scope.hpp"
#include "queue/fifo_queue.hpp"
#include "workers/current_strand.hpp"
#include "workers/reactor.hpp"
#include "workers/work_count.hpp"
#include "workers/worker.hpp"

#include <sluice/detail/engine_calls.hpp>

#include <boost/assert.hpp>

#include <optional>

namespace sluice::detail {

// What the two pools share: the reactor, the sleeping of workers, outstanding work, and the worker's loop.
//
// It is owned jointly by the pool object and its threads, and by outstanding work that outlives them.
class engine : private parking_lot::client, private reactor::client, public std::enable_shared_from_this<engine> {
public:
    engine(boost::asio::execution_context& context, std::string name, error_handler on_error);
    virtual ~engine() = default;

    // Queues what may not be refused. After close(), it destroys it.
    virtual void post(task&& t) = 0;
    // The same for asio::defer.
    virtual void defer(task&& t) { post_in_order(std::move(t)); }
    virtual void run_inline(closure& c) noexcept = 0;
    virtual std::size_t threads() const noexcept = 0;
    // Whether no second worker can exist.
    virtual bool has_only_one_thread() const noexcept { return threads() == 1; }

    // post(), behind the completions that the calling handler has caused, where Asio keeps that order.
    void post_in_order(task&& t) {
        if (has_deferred())
            return post_behind_deferred(std::move(t));
        post(std::move(t));
    }
    // An executor is being asked for its context, as when an I/O object is made.
    void expect_io() noexcept { on_io_expected(); }
    void work_started() noexcept { detail::work_started(engine_ref(*this)); }
    void work_finished() noexcept { detail::work_finished(engine_ref(*this)); }
    // The same, past the calling worker's spare_work.
    void add_work() noexcept;
    void remove_work(std::size_t units = 1) noexcept;
    void wait_idle();

    boost::asio::execution_context& context() const noexcept { return context_; }
    const std::string& name() const noexcept { return name_; }
    bool is_worker() const noexcept { return this_worker_binding.pool == this; }
    bool has_free_worker() const noexcept { return lot_.has_idle_worker(); }
    std::uint64_t free_workers() const noexcept { return lot_.idle_workers(); }
    // For a worker: whether it may stand back for a moment, with next to nothing queued and another CPU to run.
    bool has_time_to_spare() const noexcept {
        return cpus_ > 1 && plain_queue_ && plain_queue_->size() + tasks_queued() <= 1;
    }
    void report(std::exception_ptr error) const noexcept { detail::report(on_error_, name_, std::move(error)); }
    const error_handler& on_error() const noexcept { return on_error_; }
    // Throws deadlock_error on a worker.
    void refuse_worker(const char* call) const;

    // The end of teardown, once the workers have left and Asio's services are shut down: destroys what is queued.
    void close() noexcept;

protected:
    // The worker's loop, from `first` until the pool tells it to leave. `Pool` provides:
    //   bool keeps(w)                              between tasks: whether to go on
    //   bool take(w, closure&), void run(w, closure&)
    //   void spare_chains()                        for an idle worker beside a busy one: see fifo_queue::spare_chain()
    //   optional<time_point> plan_sleep(w, since)  for an idle worker: until when to sleep, or none to leave
    template <class Pool, class Worker>
    void work(Pool& pool, Worker& w, closure first = {}) noexcept;

    // Only before the first task, and only if all that post() does while `queue` is open is to push there.
    void set_plain_queue(fifo_queue& queue) noexcept { plain_queue_ = &queue; }
    // Posts the completions that are ready. For a busy worker.
    void poll(worker& w) noexcept;
    // Subtracts the outstanding work that the worker has ended.
    void settle_work(worker& w) noexcept;
    // Prepares for the pool's destruction on one of its workers, which this returns; else null.
    worker* orphan_this_worker() noexcept;

    // Outstanding work has passed to or from zero while it was watched. I/O that no executor announces is reported
    // only when it ends.
    virtual void on_work_changed() noexcept = 0;
    // An I/O object is being made, whose operations may never be announced as outstanding work.
    virtual void on_io_expected() noexcept {}
    // What waits for a worker outside the plain queue.
    virtual std::size_t tasks_queued() const noexcept { return 0; }
    // Destroys one queued thing, if there is one.
    virtual bool discard_one() noexcept = 0;
    virtual void refuse_posts() noexcept = 0;
    // Called when every worker is asleep with nothing to do. True wakes them all.
    virtual bool ends_when_quiet() noexcept { return false; }
    bool has_work() noexcept override = 0;
    // Ends wait_idle() for good.
    void release_idle_waiters() noexcept;

    // Whether there is pending I/O or a work guard.
    bool has_outstanding_work() const noexcept { return work_.any() || reactor_.has_pending(); }
    work_count& outstanding() noexcept { return work_; }
    parking_lot& lot() noexcept { return lot_; }

private:
    template <class Pool, class Worker>
    bool search(Pool& pool, Worker& w, closure& out) noexcept;
    template <class Pool, class Worker>
    BOOST_FORCEINLINE bool find(Pool& pool, Worker& w, closure& out) noexcept {
        return pool.take(w, out) || (poll_once(w) > 0 && pool.take(w, out));
    }
    std::size_t poll_once(worker& w) noexcept;
    std::size_t post_ready(worker& w) noexcept;
    std::size_t post_all(operation_list& operations) noexcept;
    std::size_t push_quietly(operation_list& operations) noexcept;
    void post_deferred(worker& w) noexcept {
        if (w.io && !w.io->deferred().empty()) {
            reactor_.add_begun(*w.io);
            post_all(w.io->deferred());
        }
    }
    bool has_deferred() const noexcept {
        const worker* w = this_worker_binding.self;
        return is_worker() && w->io && !w->io->deferred().empty();
    }
    // With one thread, Asio runs deferred operations and posted functions in the order in which they were made.
    bool must_post_deferred_first() const noexcept { return has_deferred() && threads() == 1; }
    void post_behind_deferred(task&& t);
    void keep_order_on_one_thread() noexcept {
        if (must_post_deferred_first())
            post_deferred(*this_worker_binding.self);
    }

    bool on_quiet() noexcept final;
    void wait_in_reactor(time_point deadline) noexcept final;
    void interrupt_reactor() noexcept final { reactor_.wake(); }
    void post_finished(operation_list& finished) noexcept final;
    void post_quietly(operation_list& finished) noexcept final;

    boost::asio::execution_context& context_;
    const std::string name_;
    const error_handler on_error_;
    const std::size_t cpus_;
    fifo_queue* plain_queue_ = nullptr;
    reactor reactor_;
    alignas(2 * cache_line) work_count work_;
    parking_lot lot_{*this};

    std::mutex idle_mutex_; // guards the rest; taken after the lot's
    std::condition_variable_any quiet_;
    std::atomic<unsigned> idle_waiters_{0}; // also read without it
    bool stopped_ = false;
    std::shared_ptr<engine> kept_for_work_;
};

template <class Pool, class Worker>
void engine::work(Pool& pool, Worker& w, closure first) noexcept {
    BOOST_ASSERT(is_worker());
    reactor::thread_scope io(reactor_);
    const scoped_value in_loop(w.io, &io);
    const scoped_value keeping_work(this_thread_spare_work, {.pool = engine_ref(*this)});
    if (first.ops) {
        pool.run(w, first);
        post_deferred(w);
    }
    bool had_io = false; // at the last heartbeat: a busy server need not read Asio's count, which every core writes
    for (closure next{}; pool.keeps(w);) {
        if (w.beat.due((had_io || reactor_.pending() > 0) && !reactor_.has_queued_events())) [[unlikely]] {
            w.owes_a_turn = true;
            settle_work(w);
            had_io = reactor_.pending() > 0;
            poll(w);
        }
        if (!find(pool, w, next) && !search(pool, w, next)) [[unlikely]]
            break;
        w.posted = false;
        pool.run(w, next);
        if (!io.deferred().empty())
            post_deferred(w);
    }
    settle_work(w);
}

template <class Pool, class Worker>
BOOST_NOINLINE bool engine::search(Pool& pool, Worker& w, closure& out) noexcept {
    lot_.begin_search();
    w.spin.begin(lot_.searchers() <= cpus_);
    std::optional<time_point> idle_since;
    bool found = false;
    for (;;) {
        // Read before keeps(), so that a stop which keeps() misses cancels the sleep.
        const std::uint64_t ticket = lot_.ticket();
        if (!pool.keeps(w))
            break;
        if (cpus_ > 1 && lot_.idle_workers() < threads())
            pool.spare_chains();
        found = find(pool, w, out);
        if (found)
            break;
        if (idle_waiters_.load(std::memory_order_relaxed) == 0 && w.spin.pause(cpus_ > 1))
            continue;
        settle_work(w);
        if (!idle_since)
            idle_since = clock::now();
        const std::optional<time_point> until = pool.plan_sleep(w, *idle_since);
        if (!until)
            break;
        const bool was_refused = std::exchange(w.sleep_was_refused, !lot_.park(*w.sleeper, ticket, *until));
        if (std::exchange(w.holds_ready_io, false))
            post_ready(w); // it is searching now, so these posts wake nobody
        if (was_refused && w.sleep_was_refused)
            std::this_thread::yield(); // the work is in the hands of a thread that has been preempted
    }
    w.sleep_was_refused = false;
    if (idle_since)
        w.spin.found_after_sleeping(clock::now() - *idle_since, cpus_ > 1);
    else
        w.spin.found_while_awake();
    lot_.end_search();
    return found;
}

} // namespace sluice::detail
