#pragma once

#include "compose/step_waker.hpp"

#include <sluice/detail/callable_job.hpp>

namespace sluice::detail {

// The result of async_serve, which also passes on to its loop the events that happen on other threads.
class serve_job final : public value_job<boost::system::error_code> {
public:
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
            owner_.wake_loop_();
        }

        serve_job& owner_;
    };

    explicit serve_job(step_waker wake_loop) noexcept : wake_loop_(std::move(wake_loop)) {}

    bool is_cancelled() const noexcept { return is_cancelled_.load(); }

    event shutdown{*this};
    event reserved{*this};

private:
    void interrupt(bool) noexcept override {
        is_cancelled_.store(true);
        wake_loop_();
    }

    const step_waker wake_loop_;
    std::atomic<bool> is_cancelled_{false};
};

} // namespace sluice::detail
