#include <sluice/detail/async_job.hpp>

#include <sluice/detail/block_allocator.hpp>

namespace sluice::detail {

// Waits for a job on an operation's behalf. The operation is freed when it completes, while the canceller stays in its
// slot; so the canceller names this, which they share, and detaching it is safe at any time.
class async_job_canceller::detachable_wait final : public job_waiter {
public:
    detachable_wait() noexcept : job_waiter(milestone::settled) {}

    void wake() noexcept override {
        const auto last_use = std::move(attached);
        operation->wake();
    }

    async_job_base* operation = nullptr;
    std::shared_ptr<detachable_wait> attached; // itself, while the job holds it
};

async_job_canceller::async_job_canceller(on_cancel effect) : effect_(effect) {
    if (effect == on_cancel::stop_waiting)
        wait_ = std::allocate_shared<detachable_wait>(block_allocator<detachable_wait>());
}

void async_job_canceller::attach(job& j, async_job_base& operation) noexcept {
    target_ = &j;
    if (!wait_)
        return j.attach(operation);
    wait_->operation = &operation;
    wait_->attached = wait_;
    j.attach(*wait_);
}

void async_job_canceller::operator()(boost::asio::cancellation_type type) const {
    using boost::asio::cancellation_type;
    // These are copies, as the completion may reuse the slot, and so destroy this object.
    const job_ptr j = target_;
    const std::shared_ptr<detachable_wait> wait = wait_;
    if (!j || type == cancellation_type::none)
        return;
    if (effect_ == on_cancel::cancel) {
        j->cancel(errc::cancelled, true);
    } else if (effect_ == on_cancel::interrupt) {
        // Total cancellation promises no side effects, which only a task that has not started can keep.
        j->interrupt((type & (cancellation_type::terminal | cancellation_type::partial)) != cancellation_type::none);
    } else if (j->detach(*wait)) {
        wait->operation->aborted = true;
        wait->wake();
    }
}

} // namespace sluice::detail
