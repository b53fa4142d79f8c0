// The driver for the versions of Asio whose source has been checked. No other file reaches a private member of Asio's.

#include "asio/tuning.hpp"

#ifdef SLUICE_TUNED_DRIVER

#include "asio/scheduler_driver.hpp"
#include "core/counter.hpp"
#include "core/scope.hpp"

#include <boost/assert.hpp>

// Defines `name(object)`, which returns a reference to a private member. Access is not checked in an explicit
// instantiation, so this is standard C++.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define SLUICE_PRIVATE_MEMBER(name, Class, member)                                                                     \
    auto& name(Class& object) noexcept;                                                                                \
    template <auto Member>                                                                                             \
    struct name##_access {                                                                                             \
        friend auto& name(Class& object) noexcept { return object.*Member; }                                           \
    };                                                                                                                 \
    template struct name##_access<&Class::member>
// NOLINTEND(bugprone-macro-parentheses)

namespace sluice::detail {
namespace {

namespace asio = boost::asio;

SLUICE_PRIVATE_MEMBER(mutex_of, asio::detail::scheduler, mutex_);
SLUICE_PRIVATE_MEMBER(wakeup_event_of, asio::detail::scheduler, wakeup_event_);
SLUICE_PRIVATE_MEMBER(queue_of, asio::detail::scheduler, op_queue_);
SLUICE_PRIVATE_MEMBER(outstanding_work_of, asio::detail::scheduler, outstanding_work_);
SLUICE_PRIVATE_MEMBER(task_marker_of, asio::detail::scheduler, task_operation_);
SLUICE_PRIVATE_MEMBER(task_interrupted_of, asio::detail::scheduler, task_interrupted_);
SLUICE_PRIVATE_MEMBER(events_of, asio::detail::scheduler_operation, task_result_);
using stack_entry = asio::detail::call_stack<asio::detail::thread_context, asio::detail::thread_info_base>::context;
SLUICE_PRIVATE_MEMBER(key_of, stack_entry, key_);

using scheduler_lock =
    std::remove_reference_t<decltype(mutex_of(std::declval<asio::detail::scheduler&>()))>::scoped_lock;

// Completions go through the pool's own queue and run as any posted function does, so the two keep the order that they
// have in Asio's single queue. The scheduler is never run. Operations leave it in three ways:
//  - epoll is called from here, by wait() and collect();
//  - one that is cancelled, or done at once, makes the scheduler call interrupt(), which passes it to the client before
//    the call that finished it returns;
//  - the next step of a composed operation waits in the worker's thread_state until end_handler().
//
// A worker counts in its thread_state the operations that it begins and ends. Those begun are added to the scheduler's
// count before they are queued, and those ended are subtracted in settle().
class tuned_driver final : public scheduler_driver {
public:
    explicit tuned_driver(client& c) noexcept : scheduler_driver(c) {}

private:
    // Makes a worker one of the scheduler's threads, as run() would.
    struct worker_state : thread_state {
        explicit worker_state(scheduler* s) noexcept : thread_state(), entry(s, *this) {}
        stack_entry entry;
    };
    // A finished operation as a closure. Running it does what the scheduler's run() does around each.
    struct completion {
        static void run(closure& c) {
            const completion self = c.as<completion>();
            thread_state& worker = *self.leave_queue().this_thread();
            const on_exit end_operation([&worker] { --worker.private_outstanding_work; });
            const scoped_value expecting_handler(completing, self.source);
            self.finished->complete(self.source->scheduler_, boost::system::error_code(), self.events);
            worker.rethrow_pending_exception();
        }

        static void drop(closure& c) noexcept {
            const completion self = c.as<completion>();
            outstanding_work_of(*self.leave_queue().scheduler_) -= self.events == 0; // Asio counts no descriptor
            self.finished->destroy();
        }

        tuned_driver& leave_queue() const noexcept {
            if (is_last_event)
                source->has_queued_events_.store(false, std::memory_order_relaxed);
            return *source;
        }

        static constexpr closure_ops ops{run, drop, false, true};

        tuned_driver* source;
        operation* finished;
        unsigned events; // what epoll reported, if this stands for a descriptor; the next poll overwrites it there
        bool is_last_event;
    };

    static constexpr long own_work = 1;

    long pending() noexcept { return outstanding_work_of(*scheduler_).load() - own_work; }
    bool scheduler_has_work() noexcept override { return pending() > 0; }

    void on_installed() override {
        task_interrupted_of(*scheduler_) = false;
        if (spins("wait_usec")) // the scheduler then never signals its condition variable, so only epoll can end a wait
            scheduler_->init_task();
    }

    // A worker that destroys its own pool outlives the scheduler, whose address another may be given.
    void before_shutdown() noexcept override {
        while (thread_state* const worker = this_thread()) {
            scheduler_->abandon_operations(worker->private_op_queue);
            key_of(static_cast<worker_state*>(worker)->entry) = nullptr;
        }
    }

    void wake() noexcept override {
        is_woken_.store(true);
        if (scheduler_task* const epoll = reactor_.load())
            return epoll->interrupt();
        scheduler_lock lock(mutex_of(*scheduler_));
        wakeup_event_of(*scheduler_).unlock_and_signal_one(lock);
    }

    bool take_post(task&) override {
        keep_order_on_one_thread();
        return false;
    }

    void close() noexcept override {
        for (unsigned round = 0;; back_off(round++)) {
            const scheduler_lock lock(mutex_of(*scheduler_));
            if (foreign_interrupts_ == 0)
                return;
        }
    }

    void serve(const std::function<void()>& loop) noexcept override {
        worker_state state(scheduler_);
        loop();
    }

    bool wait(time_point deadline) noexcept override {
        for (unsigned round = 0; is_polling_.exchange(true, std::memory_order_acquire); ++round)
            back_off(round);
        // `is_woken_` is read only now, because another thread's poll may have used up epoll's interrupt.
        poll_reactor(is_woken_.load() ? 0 : microseconds_until(deadline));
        is_woken_.exchange(false);
        if (!ready_.empty())
            return true;
        is_polling_.store(false, std::memory_order_release);
        return false;
    }

    void queue_collected() noexcept override { queue_ready(); }
    bool collect() noexcept override { return collect_batch() > 0; }

    // Polling while descriptors that were found ready still wait in the pool's queue could report them twice.
    void catch_up() noexcept override {
        // Asio asks epoll for 128 events at a time, two of which may be its own. `left` ends the loop under load.
        constexpr long full_batch = 126;
        for (long left = has_queued_events_.load(std::memory_order_relaxed) ? 0 : pending(); left > 0;) {
            const long found = collect_batch();
            left = found < full_batch ? 0 : left - found;
        }
    }

    void end_handler() noexcept override {
        thread_state* const worker = this_thread();
        if (!worker || worker->private_op_queue.empty())
            return;
        if (long& balance = worker->private_outstanding_work; balance > 0)
            outstanding_work_of(*scheduler_) += std::exchange(balance, 0);
        queue_all(worker->private_op_queue);
    }

    bool settle() noexcept override {
        thread_state* const worker = this_thread();
        BOOST_ASSERT(!worker || worker->private_op_queue.empty());
        const long balance = worker ? std::exchange(worker->private_outstanding_work, 0) : 0;
        return balance != 0 && (outstanding_work_of(*scheduler_) += balance) == own_work;
    }

    // As in Asio, an exception waits until the operation has returned.
    void run_handler(closure& c) noexcept override {
        thread_state& worker = *this_thread();
        try {
            c.ops->run(c);
        } catch (...) {
            worker.capture_current_exception();
        }
    }

    // With one thread, Asio runs deferred operations and posted functions in the order in which they were made.
    void keep_order_on_one_thread() noexcept {
        if (client_.threads() == 1)
            end_handler();
    }

    long collect_batch() noexcept {
        if (pending() <= 0 || is_polling_.load(std::memory_order_relaxed) ||
            is_polling_.exchange(true, std::memory_order_acquire))
            return 0;
        poll_reactor(0);
        return queue_ready();
    }

    // Without epoll, only a resolver can finish an operation, and the scheduler then signals its condition variable.
    void poll_reactor(long usec) noexcept {
        if (scheduler_task* const epoll = reactor_.load())
            return epoll->run(usec, ready_);
        scheduler_lock lock(mutex_of(*scheduler_));
        if (usec != 0 && !reactor_.load() && !is_woken_.load() && queue_of(*scheduler_).empty()) {
            const scoped_value waiting(waits_on_scheduler_, true);
            wakeup_event_of(*scheduler_).clear(lock);
            if (usec < 0)
                wakeup_event_of(*scheduler_).wait(lock);
            else
                wakeup_event_of(*scheduler_).wait_for_usec(lock, usec);
        }
        ready_.push(queue_of(*scheduler_));
    }

    long queue_ready() noexcept {
        const scoped_value here(collecting, this);
        const long queued = queue_all(ready_);
        is_polling_.store(false, std::memory_order_release);
        return queued;
    }

    long queue_all(operation_list& operations) noexcept {
        long queued = 0;
        for (; operation* const first = operations.front(); ++queued) {
            operations.pop();
            const unsigned events = events_of(*first);
            const bool is_last_event = events != 0 && (operations.empty() || events_of(*operations.front()) == 0);
            if (is_last_event)
                has_queued_events_.store(true, std::memory_order_relaxed);
            task t;
            ::new (static_cast<void*>(closure_of(t).storage)) completion{this, first, events, is_last_event};
            closure_of(t).ops = &completion::ops;
            client_.queue_completion(std::move(t));
        }
        return queued;
    }

    // For as long as a thread waits on its condition variable, the scheduler signals that instead of calling
    // interrupt(). An operation that was cancelled then would be queued late, behind functions posted after it.
    void on_first_io_object() noexcept override {
        for (unsigned round = 0; waits_on_scheduler_; ++round) {
            scheduler_lock lock(mutex_of(*scheduler_), scheduler_lock::adopt_lock);
            wakeup_event_of(*scheduler_).unlock_and_signal_one(lock);
            back_off(round);
            mutex_of(*scheduler_).lock();
        }
    }

    void run(long, operation_list&) override {}

    // The scheduler calls this with its mutex held, having just queued something. Passing that on may start a thread,
    // through the user's factory, so the mutex is released. A handler may have the pool destroyed before it is taken
    // again, so close() waits for that, as it has already done for the workers.
    void interrupt() override {
        task_interrupted_of(*scheduler_) = false; // or it would not call again
        operation_list finished;
        while (operation* const first = queue_of(*scheduler_).front()) {
            queue_of(*scheduler_).pop();
            if (first != &task_marker_of(*scheduler_)) // the scheduler queues that once, to stand for its reactor
                finished.push(first);
        }
        const bool is_foreign = !this_thread();
        foreign_interrupts_ += is_foreign;
        mutex_of(*scheduler_).unlock();
        if (!is_foreign)
            keep_order_on_one_thread();
        queue_all(finished);
        mutex_of(*scheduler_).lock();
        foreign_interrupts_ -= is_foreign;
    }

    bool waits_on_scheduler_ = false; // the scheduler's mutex guards these two
    unsigned foreign_interrupts_ = 0; // calls of interrupt() under way outside the workers

    alignas(cache_line) std::atomic<bool> is_polling_{false}; // guards `ready_`, and the calls of epoll
    operation_list ready_;
    std::atomic<bool> is_woken_{false};
    std::atomic<bool> has_queued_events_{false};
};

} // namespace

const bool io_driver::is_portable = false;

std::shared_ptr<io_driver> io_driver::install(boost::asio::execution_context& context, client& c, ordering) {
    const auto driver = std::make_shared<tuned_driver>(c);
    scheduler_driver::install_scheduler(driver, context, false);
    return driver;
}

} // namespace sluice::detail

#endif
