#pragma once

#include "core/report.hpp"
#include "task/context_watch.hpp"

#include <sluice/detail/callable_job.hpp>

namespace sluice::detail {

// The result of async_serve, and the way in which events on other threads reach its loop. The loop belongs to its
// pending handlers and goes with their context, while this job may be woken at any later time.
class serve_job final : public value_job<boost::system::error_code> {
public:
    class loop {
    public:
        // Has the loop look at its state, on its own executor.
        virtual void post_step() = 0;

    protected:
        ~loop() = default;
    };

    // Wakes the loop when another job finishes. It waits for one job at a time.
    class event final : private job_waiter {
    public:
        explicit event(serve_job& owner) noexcept : job_waiter(milestone::finished), owner_(owner) {}

        void await(job& j) noexcept {
            intrusive_ptr_add_ref(&owner_);
            j.attach(*this);
        }

        void stop_awaiting(job& j) noexcept {
            if (j.detach(*this))
                intrusive_ptr_release(&owner_);
        }

    private:
        void wake() noexcept override {
            const job_ptr attached(&owner_, false);
            owner_.wake_loop();
        }

        serve_job& owner_;
    };

    serve_job(std::weak_ptr<loop> target, boost::asio::execution_context& context)
        : loop_(std::move(target)), context_(context_watch::of(context)) {}

    bool is_cancelled() const noexcept { return is_cancelled_.load(); }

    event shutdown{*this};
    event reserved{*this};

private:
    void interrupt(bool) noexcept override {
        is_cancelled_.store(true);
        wake_loop();
    }

    // The loop is let go before the pass is, so it is never destroyed after its context.
    void wake_loop() noexcept {
        const call_guard::pass context_exists(context_->executor_guard());
        if (const auto target = context_exists ? loop_.lock() : nullptr)
            persist("async_serve", [&] { target->post_step(); });
    }

    const std::weak_ptr<loop> loop_;
    const std::shared_ptr<context_watch> context_;
    std::atomic<bool> is_cancelled_{false};
};

} // namespace sluice::detail
