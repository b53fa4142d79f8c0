#include <sluice/detail/operation_timer.hpp>

#include "compose/timer_loop.hpp"
#include "core/report.hpp"
#include "task/serial_queue.hpp"

#include <sluice/detail/job.hpp>

#include <boost/asio/post.hpp>
#include <boost/asio/system_executor.hpp>

namespace sluice::detail {
namespace {

namespace asio = boost::asio;
namespace execution = asio::execution;

// Keeps the loop from running anything that is queued later, until `released` has finished. Returns a job that finishes
// when the loop has got that far.
job_ptr hold(asio::io_context& loop, const job_ptr& released) {
    job_ptr is_held(new job);
    asio::post(loop, [is_held, released] {
        signal(*is_held);
        wait_until_finished(*released);
    });
    return is_held;
}

// Calls `f` while the loop is between two handlers, and has run all that were queued before.
void while_loop_is_held(const std::function<void()>& f) noexcept {
    persist("cancel_after", [&] {
        const job_ptr released(new job); // NOLINT(bugprone-unhandled-exception-at-new): persist() catches it
        if (!timer_loop::is_leader())
            wait_until_finished(*hold(timer_loop::get().context(), released));
        f();
        signal(*released);
    });
}

class timer_state final : public operation_timer {
public:
    template <bool Tracked>
    class executor;

    timer_state() {
        await_timers = []() noexcept { while_loop_is_held([] {}); };
        hold(loop_, released_);
    }

    asio::any_io_executor serialise(const asio::any_io_executor& fallback) override {
        asio::any_io_executor serial = serial_queue::make_strand(fallback);
        // It tracks work, so that run() does not return between the operation's handler and the timer's.
        handlers_ = asio::prefer(asio::require(serial, execution::blocking.never), execution::outstanding_work.tracked);
        return serial;
    }

    void follow(const asio::any_io_executor& handlers) override {
        if (&asio::query(handlers, execution::context) == &asio::query(asio::system_executor(), execution::context))
            relayed_to_ = asio::prefer(handlers, execution::blocking.possibly);
    }

    bool relays() const noexcept override { return static_cast<bool>(relayed_to_); }

    void relay(posted_operation::function f) override {
        asio::post(loop_, [to = relayed_to_, f = std::move(f)]() mutable { to.execute(std::move(f)); });
    }

    void release() noexcept override { signal(*released_); }

    void if_pending(const std::function<void()>& f) noexcept override {
        while_loop_is_held([&] { waits_.load() > 0 ? f() : void(); });
    }

private:
    timer_loop& threads_ = timer_loop::get();
    asio::io_context& loop_ = threads_.context();
    const job_ptr released_{new job};
    asio::any_io_executor handlers_ = loop_.get_executor(); // these two are set before release()
    asio::any_io_executor relayed_to_;
    std::atomic<unsigned> timers_{0}; // the untracked executors, of which a timer keeps one
    std::atomic<unsigned> waits_{0};  // the tracked executors, which a wait keeps until it has passed its handler on
};

// The timer's executor. Its context is the loop, but what it is given runs where the operation's handler does.
template <bool Tracked>
class timer_state::executor {
public:
    explicit executor(std::shared_ptr<timer_state> state) noexcept : state_(std::move(state)) {
        ++(Tracked ? state_->waits_ : state_->timers_);
    }
    executor(const executor& other) noexcept : executor(other.state_) {}
    executor& operator=(const executor&) = delete;

    // cancel_after destroys its timer when it has nothing left to do but call the user's handler.
    ~executor() {
        if (--(Tracked ? state_->waits_ : state_->timers_) == 0 && !Tracked)
            state_->threads_.step_aside();
    }

    executor require(execution::blocking_t::never_t) const noexcept { return *this; }
    executor<true> require(execution::outstanding_work_t::tracked_t) const noexcept { return executor<true>(state_); }
    static constexpr execution::blocking_t query(execution::blocking_t) noexcept { return execution::blocking.never; }
    asio::execution_context& query(execution::context_t) const noexcept { return state_->loop_; }

    template <class F>
    void execute(F f) const {
        state_->handlers_.execute(std::move(f));
    }

    bool operator==(const executor&) const noexcept = default;

private:
    std::shared_ptr<timer_state> state_;
};

} // namespace

asio::any_io_executor timed_initiation::get_executor() const {
    if (!timer_) {
        auto state = std::make_shared<timer_state>();
        timer_ = {state.get(), [state](operation_timer*) mutable { std::exchange(state, nullptr)->release(); }};
    }
    return timer_state::executor<false>(std::static_pointer_cast<timer_state>(timer_->share()));
}

} // namespace sluice::detail
