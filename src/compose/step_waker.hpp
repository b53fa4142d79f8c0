#pragma once

#include "core/report.hpp"
#include "task/context_watch.hpp"

namespace sluice::detail {

// An operation that keeps its state on a serial executor. It belongs to its pending handlers, and goes with their
// context.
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

} // namespace sluice::detail
