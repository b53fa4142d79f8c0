#include "task/serial_queue.hpp"

#include "asio/contexts.hpp"
#include "task/task_runner.hpp"

#include <boost/assert.hpp>

namespace sluice::detail {

namespace asio = boost::asio;

namespace {

asio::any_io_executor plain_form_of(const asio::any_io_executor& executor) {
    if (const loop_executor* loop = loop_in(executor))
        return asio::require(*loop, asio::execution::blocking.possibly);
    return asio::prefer(executor, asio::execution::outstanding_work.untracked, asio::execution::blocking.possibly);
}

template <class Executor>
void give(const Executor& executor, posted_operation::function f, bool may_run_inline) {
    if (may_run_inline)
        executor.execute(std::move(f));
    else
        asio::require(executor, asio::execution::blocking.never).execute(std::move(f));
}

} // namespace

bool in_serial_executor() noexcept {
    return in_strand() || in_io_context_strand() || serial_queue::is_inside_any();
}

// One thread's time as the one that runs the queue. However it ends, the handlers that are left get another turn.
class serial_queue::turn {
public:
    explicit turn(serial_queue& queue) noexcept : queue_(queue), outer_(std::exchange(innermost_turn, &queue)) {
        queue_.enter();
    }

    turn(const turn&) = delete;

    ~turn() {
        queue_.leave();
        innermost_turn = outer_;
        queue_.return_spares();
        std::unique_lock lock(queue_.lock_);
        const bool has_more = queue_.has_turn_ = !queue_.ready_.empty() || !queue_.waiting_.empty();
        lock.unlock();
        if (has_more)
            queue_.schedule(false);
    }

private:
    serial_queue& queue_;
    const serial_queue* const outer_;
    const inside<serial_queue> here_{queue_};
};

serial_queue::serial_queue(const asio::any_io_executor& inner) : inner_(plain_form_of(inner)), loop_(loop_in(inner_)) {}

serial_queue::~serial_queue() {
    BOOST_ASSERT(ready_.empty() && waiting_.empty());
}

asio::any_io_executor serial_queue::make_strand(const asio::any_io_executor& inner) {
    const boost::intrusive_ptr<serial_queue> strand(new serial_queue(inner));
    strand->run_first();
    return strand->get_executor();
}

asio::any_io_executor serial_queue::get_executor() {
    return executor<false>(*this, false);
}

void serial_queue::run_first() noexcept {
    add_unshared_references(spare_references_ = lot);
    const turn mine(*this);
    start();
}

void serial_queue::push(std::unique_ptr<handler> h, bool may_run_inline) {
    std::unique_lock lock(lock_);
    waiting_.push_back(*h.release());
    was_posted_to_.store(true, std::memory_order_relaxed);
    if (std::exchange(has_turn_, true))
        return;
    lock.unlock();
    // Nothing runs the handler before schedule(). From then on it may run elsewhere, and free this, at once.
    const boost::intrusive_ptr<serial_queue> pin(this);
    schedule(may_run_inline);
}

void serial_queue::schedule(bool may_run_inline) {
    intrusive_ptr_add_ref(this); // for run() or drop()
    hand_over([&](function f) {
        if (loop_)
            give(*loop_, std::move(f), may_run_inline);
        else
            give(inner_, std::move(f), may_run_inline);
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

void serial_queue::add_shared_work(std::size_t units) noexcept {
    if (work_.fetch_add(units) == 0)
        update_work_guard();
}

void serial_queue::remove_shared_work(std::size_t units) noexcept {
    if (work_.fetch_sub(units) == units)
        update_work_guard();
}

void serial_queue::return_spares() noexcept {
    if (spare_work_ > 0)
        remove_shared_work(std::exchange(spare_work_, 0));
    if (spare_references_ > 0)
        drop_references(std::exchange(spare_references_, 0));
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
