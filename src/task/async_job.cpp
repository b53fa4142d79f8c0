#include <sluice/detail/async_job_base.hpp>

#include "task/context_watch.hpp"

#include <sluice/detail/recycler.hpp>

namespace sluice::detail {

// Waits for a job on an operation's behalf. The operation is freed when it completes, while the canceller stays in its
// slot; so the canceller names this, which they share, and detaching it is safe at any time.
class async_job_canceller::detachable_wait final : public job_waiter {
public:
    detachable_wait() noexcept : job_waiter(milestone::settled) {}

    void wake() noexcept override { operation->wake(); }

    async_job_base* operation = nullptr;
};

async_job_canceller::async_job_canceller(on_cancel effect) : effect_(effect) {
    if (effect == on_cancel::stop_waiting)
        wait_ = std::allocate_shared<detachable_wait>(block_allocator<detachable_wait>());
}

void async_job_canceller::operator()(boost::asio::cancellation_type type) const {
    using boost::asio::cancellation_type;
    // These are copies, as the completion may reuse the slot, and so destroy this object.
    const job_ptr j = target_;
    const std::shared_ptr<detachable_wait> wait = wait_;
    if (!j || type == cancellation_type::none)
        return;
    // Total cancellation promises no side effects, so all that it may do is to end a wait.
    const bool may_stop = !!(type & (cancellation_type::terminal | cancellation_type::partial));
    if (effect_ == on_cancel::cancel) {
        if (may_stop)
            j->cancel(errc::cancelled, true);
    } else if (effect_ == on_cancel::interrupt) {
        j->interrupt(may_stop);
    } else if (j->detach(*wait)) {
        wait->operation->aborted = true;
        wait->wake();
    }
}

async_job_base::~async_job_base() {
    if (is_listed_)
        pending_->remove(*this);
}

void async_job_base::prepare(boost::asio::execution_context* context, std::shared_ptr<operation_timer> timer) {
    timer_ = std::move(timer);
    if (context && !(timer_ && timer_->relays()))
        pending_ = &context_watch::find(*context).operations();
}

void async_job_base::start(job& j, async_job_canceller* canceller, bool owns_variables) noexcept {
    awaited_ = &j;
    owns_variables_ = owns_variables;
    if (canceller)
        canceller->target_ = &j;
    if (canceller && canceller->wait_) {
        canceller->wait_->operation = this;
        stand_in_ = canceller->wait_;
    }
    if (!pending_ || pending_->add(*this))
        return j.attach(stand_in_ ? *stand_in_ : *this);
    stage_.store(stage::too_late);
    if (timer_)
        timer_->release();
    abandon();
}

void async_job_base::wake() noexcept {
    if (const std::shared_ptr<operation_timer> timer = timer_; timer && timer->relays())
        return hand_over([&timer](function f) { timer->relay(std::move(f)); });
    if (!pending_)
        return post();
    const call_guard::pass has_context(pending_->executor_guard);
    stage_.store(has_context ? stage::posted : stage::too_late, std::memory_order_release);
    if (has_context)
        post();
}

// The context is being destroyed on this thread. An operation that has been posted goes with the executor's queue.
void async_job_base::abandon() noexcept {
    const bool was_waiting =
        stage_.load(std::memory_order_acquire) == stage::waiting && awaited_->detach(stand_in_ ? *stand_in_ : *this);
    // If the job has let go of the operation, another thread is on its way into wake().
    for (unsigned round = 0; !was_waiting && stage_.load(std::memory_order_acquire) == stage::waiting; ++round)
        back_off(round);
    if (timer_)
        timer_->if_pending([this] { cancel_timer(); });
    if (stage_.load() == stage::posted)
        return;
    if (owns_variables_)
        awaited_->interrupt(true);
    drop();
}

} // namespace sluice::detail
