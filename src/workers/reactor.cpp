#include "workers/reactor.hpp"

#include "workers/private_member.hpp"

#include <boost/asio/detail/concurrency_hint.hpp>
#include <boost/assert.hpp>
#if BOOST_VERSION >= 108700
#include <boost/asio/config.hpp>
#endif

#include <algorithm>

namespace sluice::detail {
namespace {

namespace asio = boost::asio;
using asio::detail::scheduler;

SLUICE_PRIVATE_MEMBER(mutex_of, scheduler, mutex_);
SLUICE_PRIVATE_MEMBER(wakeup_event_of, scheduler, wakeup_event_);
SLUICE_PRIVATE_MEMBER(queue_of, scheduler, op_queue_);
SLUICE_PRIVATE_MEMBER(outstanding_work_of, scheduler, outstanding_work_);
SLUICE_PRIVATE_MEMBER(task_factory_of, scheduler, get_task_);
SLUICE_PRIVATE_MEMBER(task_marker_of, scheduler, task_operation_);
SLUICE_PRIVATE_MEMBER(task_interrupted_of, scheduler, task_interrupted_);

using scheduler_lock = std::remove_reference_t<decltype(mutex_of(std::declval<scheduler&>()))>::scoped_lock;

template <class Scheduler = scheduler>
Scheduler& install(asio::execution_context& context) {
    constexpr bool own_thread = false;
    // The hint is not the default one, which a user may have defined as unsafe for an io_context of their own.
    if constexpr (std::is_constructible_v<Scheduler, asio::execution_context&, int, bool>)
        return asio::make_service<Scheduler>(context, BOOST_ASIO_CONCURRENCY_HINT_SAFE, own_thread);
    else // the hint has moved to asio::config
        return asio::make_service<Scheduler>(context, own_thread);
}

void remove_from(operation_list& list, const asio::detail::scheduler_operation* unwanted) noexcept {
    operation_list kept;
    while (asio::detail::scheduler_operation* const operation = list.front()) {
        list.pop();
        if (operation != unwanted)
            kept.push(operation);
    }
    list.push(kept);
}

// A timeout in Asio's terms, where -1 is none. A distant deadline is cut short, so that epoll's int can hold it.
long microseconds_until(time_point deadline) noexcept {
    if (deadline == never)
        return -1;
    const time_point now = clock::now();
    const auto left = std::clamp(deadline, now, now + std::chrono::minutes(30)) - now;
    return static_cast<long>(std::chrono::ceil<std::chrono::microseconds>(left).count());
}

} // namespace

// Leads from a context to its reactor, for a callback that is given only the context.
class reactor::locator final : public asio::detail::execution_context_service_base<locator> {
public:
    explicit locator(asio::execution_context& context) : execution_context_service_base(context) {}

    reactor* target = nullptr;

private:
    void shutdown() override {}
};

reactor::reactor(asio::execution_context& context, client& c)
    : scheduler_(install(context)), client_(c), make_epoll_(task_factory_of(scheduler_)),
      outstanding_work_(&outstanding_work_of(scheduler_)) {
    asio::use_service<locator>(context).target = this;
    task_factory_of(scheduler_) = on_first_io_object;
    task_interrupted_of(scheduler_) = false;
    scheduler_.work_started();
#if BOOST_VERSION >= 108700
    // With this setting the scheduler never signals its condition variable, so only epoll can end a wait.
    if (asio::config(context).get("scheduler", "wait_usec", -1L) == 0)
        scheduler_.init_task();
#endif
}

// The scheduler calls this with its mutex held.
asio::detail::scheduler_task* reactor::on_first_io_object(asio::execution_context& context) {
    reactor& self = *asio::use_service<locator>(context).target;
    self.epoll_.store(self.make_epoll_(context));
    // For as long as a thread waits on its condition variable, the scheduler signals that instead of calling
    // interrupt(). An operation that was cancelled then would be queued late, behind functions posted after it.
    for (unsigned round = 0; self.waits_on_scheduler_; ++round) {
        scheduler_lock lock(mutex_of(self.scheduler_), scheduler_lock::adopt_lock);
        wakeup_event_of(self.scheduler_).unlock_and_signal_one(lock);
        back_off(round);
        mutex_of(self.scheduler_).lock();
    }
    self.expects_marker_ = true;
    return &self;
}

// The scheduler calls this with its mutex held, having just queued something.
void reactor::interrupt() {
    task_interrupted_of(scheduler_) = false; // or it would not call again
    if (!expects_marker_)
        client_.post_quietly(queue_of(scheduler_));
    if (!queue_of(scheduler_).empty())
        post_unlocked();
}

BOOST_NOINLINE void reactor::post_unlocked() noexcept {
    operation_list finished;
    finished.push(queue_of(scheduler_));
    if (expects_marker_) { // the scheduler has queued the marker that stands for its reactor
        expects_marker_ = false;
        remove_from(finished, &task_marker_of(scheduler_));
    }
    // A service may start a thread for these, through the user's factory, so the mutex is released. A handler may have
    // the pool destroyed before it is taken again, so close() waits for that, as it has already done for the workers.
    const bool is_foreign = !scheduler_.can_dispatch();
    if (is_foreign)
        ++foreign_interrupts_;
    mutex_of(scheduler_).unlock();
    client_.post_finished(finished);
    mutex_of(scheduler_).lock();
    if (is_foreign)
        --foreign_interrupts_;
}

bool reactor::wait(time_point deadline) noexcept {
    for (unsigned round = 0; polling_.exchange(true, std::memory_order_acquire); ++round)
        back_off(round);
    // `woken_` is read after taking `polling_`, because another thread's poll() may have used up epoll's interrupt.
    if (scheduler_task* const epoll = epoll_.load(); !epoll)
        wait_without_epoll(microseconds_until(deadline));
    else if (!woken_.load())
        epoll->run(microseconds_until(deadline), ready_);
    woken_.exchange(false);
    return keep_if_ready();
}

void reactor::wait_without_epoll(long microseconds) noexcept {
    scheduler_lock lock(mutex_of(scheduler_));
    if (microseconds != 0 && !epoll_.load() && !woken_.load() && queue_of(scheduler_).empty()) {
        auto& event = wakeup_event_of(scheduler_);
        waits_on_scheduler_ = true;
        event.clear(lock);
        if (microseconds < 0)
            event.wait(lock);
        else
            event.wait_for_usec(lock, microseconds);
        waits_on_scheduler_ = false;
    }
    ready_.push(queue_of(scheduler_));
}

bool reactor::poll() noexcept {
    if (polling_.load(std::memory_order_relaxed) || polling_.exchange(true, std::memory_order_acquire))
        return false;
    if (scheduler_task* const epoll = epoll_.load())
        epoll->run(0, ready_);
    else
        wait_without_epoll(0);
    return keep_if_ready();
}

bool reactor::keep_if_ready() noexcept {
    if (!ready_.empty())
        return true;
    release();
    return false;
}

void reactor::wake() noexcept {
    woken_.store(true);
    if (scheduler_task* const epoll = epoll_.load())
        return epoll->interrupt();
    scheduler_lock lock(mutex_of(scheduler_));
    wakeup_event_of(scheduler_).unlock_and_signal_one(lock);
}

bool reactor::has_pending() const noexcept {
    const std::lock_guard lock(close_lock_);
    return pending() > 0;
}

void reactor::close() noexcept {
    for (unsigned round = 0;; back_off(round++)) {
        const scheduler_lock lock(mutex_of(scheduler_));
        if (foreign_interrupts_ == 0)
            break;
    }
    const std::lock_guard lock(close_lock_);
    outstanding_work_ = &work_after_close_;
}

} // namespace sluice::detail
