#pragma once

#include "core/report.hpp"
#include "task/context_watch.hpp"
#include "time/alarm.hpp"

namespace sluice::detail {

// An operation that keeps its state on a serial executor. Its pending handlers own it, so it goes with their context.
class stepper {
public:
    // Has the operation look at its state, on that executor.
    virtual void post_step() = 0;

protected:
    ~stepper() = default;
};

// The way in which events on other threads reach such an operation. It may be called at any later time.
class step_waker {
public:
    step_waker(std::weak_ptr<stepper> target, boost::asio::execution_context& context)
        : target_(std::move(target)), context_(context_watch::of(context)) {}

    // The operation is let go before the pass is, so it is never destroyed after its context.
    void operator()() const noexcept {
        const call_guard::pass context_exists(context_->executor_guard());
        if (const auto target = context_exists ? target_.lock() : nullptr)
            persist("an operation on a socket", [&] { target->post_step(); });
    }

private:
    std::weak_ptr<stepper> target_;
    std::shared_ptr<context_watch> context_;
};

// Wakes such an operation when a job finishes, or at a set time, for as long as this exists.
class reminder {
public:
    reminder(step_waker waker, job_ptr event, std::shared_ptr<alarm_clock> timekeeper, time_point due = never)
        : state_(std::allocate_shared<state>(block_allocator<state>(), std::move(waker), std::move(timekeeper))),
          event_(std::move(event)) {
        state_->attached = state_;
        state_->bell.set(due, state_);
        event_->attach(*state_);
    }

    reminder(const reminder&) = delete;

    ~reminder() {
        if (event_->detach(*state_))
            state_->attached.reset();
    }

private:
    struct state final : job_waiter {
        state(step_waker w, std::shared_ptr<alarm_clock> timekeeper)
            : job_waiter(milestone::finished), bell(std::move(timekeeper), [this] { waker(); }), waker(std::move(w)) {}
        void wake() noexcept override { std::exchange(attached, nullptr)->waker(); }

        alarm bell;
        const step_waker waker;
        std::shared_ptr<state> attached; // itself, while it waits for the job
    };

    const std::shared_ptr<state> state_;
    const job_ptr event_;
};

} // namespace sluice::detail
