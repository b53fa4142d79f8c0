#pragma once

#include <sluice/detail/config.hpp>

#include <atomic>
#include <exception>

namespace sluice::detail {

// What a job does when it runs. Only the thread that has started the job calls the virtual members.
class SLUICE_DECL job_body {
public:
    // A job with no body stands for an event, a promise or a permit. There is nothing in it to hand to the user.
    bool has_body() const noexcept { return kind_ != body_kind::none; }
    bool is_coroutine() const noexcept { return kind_ == body_kind::coroutine; }
    virtual bool is_periodic() const noexcept { return false; }

    // A run calls one of the first two, and then the others in this order.
    virtual void invoke() {}
    virtual coroutine_body make_coroutine();
    // True keeps the job alive: it has entered its queue again.
    virtual bool repeats(const std::exception_ptr& /*error*/, bool /*is_reported*/) noexcept { return false; }
    virtual void destroy_callable() noexcept {}

    // Where the value is, once the job has succeeded.
    virtual void* result() noexcept { return nullptr; }

    // A thread has gone into a coroutine, or left it suspended. The second returns false if the executor was lost
    // meanwhile, so that nothing will resume it.
    void resumed() noexcept {
        if (activity_.load(std::memory_order_relaxed) == activity::suspended)
            activity_.store(activity::executing, std::memory_order_relaxed);
    }
    bool suspended() noexcept { return activity_.exchange(activity::suspended) != activity::has_no_executor; }

protected:
    enum class body_kind : unsigned char { none, function, coroutine };

    ~job_body() = default;
    void set_body_kind(body_kind kind) noexcept { kind_ = kind; }
    virtual void destroy_result() noexcept {}
    // Returns whether it is suspended. If not, the thread that is inside learns of the loss from suspended().
    bool note_lost_executor() noexcept { return activity_.exchange(activity::has_no_executor) == activity::suspended; }

private:
    enum class activity : unsigned char { executing, suspended, has_no_executor };

    body_kind kind_ = body_kind::none;
    std::atomic<activity> activity_{activity::executing};
};

} // namespace sluice::detail
