#include "task/serial_queue.hpp"

#include <boost/assert.hpp>

namespace sluice::detail {

namespace asio = boost::asio;

// One thread's time as the one that runs the queue. However it ends, the handlers that are left get another turn.
class serial_queue::turn {
public:
    explicit turn(serial_queue& queue) noexcept : queue_(queue), outer_(std::exchange(innermost, this)) {
        queue_.enter();
    }

    turn(const turn&) = delete;

    ~turn() {
        queue_.leave();
        innermost = outer_;
        std::unique_lock lock(queue_.lock_);
        const bool has_more = queue_.has_turn_ = !queue_.ready_.empty() || !queue_.waiting_.empty();
        lock.unlock();
        if (has_more)
            queue_.schedule(false);
    }

    // A turn further out does not count: another task's frame and context are in force here.
    static bool is_innermost(const serial_queue& queue) noexcept { return innermost && &innermost->queue_ == &queue; }

private:
    static inline constinit thread_local const turn* innermost = nullptr;

    serial_queue& queue_;
    const turn* const outer_;
};

serial_queue::serial_queue(const asio::any_io_executor& inner)
    : inner_(asio::prefer(inner, asio::execution::outstanding_work.untracked, asio::execution::blocking.possibly)) {}

serial_queue::~serial_queue() {
    BOOST_ASSERT(ready_.empty() && waiting_.empty());
}

asio::any_io_executor serial_queue::get_executor() {
    return executor<false>(*this, false);
}

bool serial_queue::is_running_here() const noexcept {
    return turn::is_innermost(*this);
}

void serial_queue::run_first() noexcept {
    const turn mine(*this);
    start();
}

void serial_queue::push(std::unique_ptr<handler> h, bool may_run_inline) {
    const boost::intrusive_ptr<serial_queue> pin(this); // the handler may run elsewhere, and free this, at once
    std::unique_lock lock(lock_);
    waiting_.push_back(*h.release());
    if (std::exchange(has_turn_, true))
        return;
    lock.unlock();
    schedule(may_run_inline);
}

void serial_queue::schedule(bool may_run_inline) {
    intrusive_ptr_add_ref(this); // for run() or drop()
    hand_over([&](function f) {
        if (may_run_inline)
            inner_.execute(std::move(f));
        else
            asio::require(inner_, asio::execution::blocking.never).execute(std::move(f));
    });
}

// What arrives meanwhile waits for the next turn, behind the inner executor's other handlers.
void serial_queue::run() {
    const boost::intrusive_ptr<serial_queue> pin(this, false);
    {
        const std::lock_guard lock(lock_);
        ready_.splice_after(ready_.last(), waiting_);
    }
    const turn mine(*this);
    while (!ready_.empty()) {
        handler& next = ready_.front();
        ready_.pop_front();
        invoke([](void* h) { static_cast<handler*>(h)->run_and_free(); }, &next);
    }
}

void serial_queue::drop() noexcept {
    const boost::intrusive_ptr<serial_queue> pin(this, false);
    for (;;) { // destroying one handler may post another
        ready_.clear_and_dispose(std::default_delete<handler>());
        const std::lock_guard lock(lock_);
        if (!(has_turn_ = !waiting_.empty()))
            return;
        ready_.swap(waiting_);
    }
}

void serial_queue::add_work() noexcept {
    if (work_.fetch_add(1) == 0)
        update_work_guard();
}

void serial_queue::remove_work() noexcept {
    if (work_.fetch_sub(1) == 1)
        update_work_guard();
}

// Making or destroying a guard may start or end a thread, so only the swap happens under the lock. Whoever changed the
// count last also gets here last, or finds that the guard is already right.
void serial_queue::update_work_guard() noexcept {
    const bool wanted = work_.load() != 0;
    asio::any_io_executor guard =
        wanted ? asio::prefer(inner_, asio::execution::outstanding_work.tracked) : asio::any_io_executor();
    const std::lock_guard lock(lock_);
    if (wanted == (work_.load() != 0))
        work_guard_.swap(guard);
}

} // namespace sluice::detail
