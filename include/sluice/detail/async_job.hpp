#pragma once

// Every asynchronous operation of Sluice is a wait for a job. This is the one implementation of that wait.

#include <sluice/detail/block_allocator.hpp>
#include <sluice/detail/completion_work.hpp>
#include <sluice/detail/outcome_reader.hpp>
#include <sluice/detail/posted_operation.hpp>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/associated_allocator.hpp>
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/cancellation_type.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/core/allocator_access.hpp>
#include <boost/smart_ptr/allocate_unique.hpp>

#include <algorithm>
#include <tuple>

namespace sluice::detail {

// The completion token of a call that is given none.
using default_token = boost::asio::use_awaitable_t<>;

// What cancelling an operation does.
enum class on_cancel : unsigned char {
    stop_waiting, // the job is someone else's, and goes on
    interrupt,    // job::interrupt(), and the operation still waits for the job to finish
    cancel        // job::cancel()
};

// The part of an operation that does not depend on its handler.
class SLUICE_DECL async_job_base : public job_waiter, public posted_operation {
public:
    using job_waiter::job_waiter;

    bool aborted = false; // the wait was cancelled; the job goes on

protected:
    ~async_job_base() = default;
};

// Lives in the handler's cancellation slot. As with Asio's own I/O objects it stays there after completion, since only
// the signal's owner may touch the slot; by then it has no effect.
class SLUICE_DECL async_job_canceller {
public:
    explicit async_job_canceller(on_cancel effect);

    // Makes `operation` wait for `j`.
    void attach(job& j, async_job_base& operation) noexcept;
    void operator()(boost::asio::cancellation_type type) const;

private:
    class detachable_wait;

    on_cancel effect_;
    job_ptr target_;
    std::shared_ptr<detachable_wait> wait_; // with on_cancel::stop_waiting
};

// Where the operation of `handler` is kept: in the block cache, unless the handler has an allocator or needs one.
template <class Handler>
auto allocator_for(const Handler& handler) noexcept {
    if constexpr (std::is_same_v<boost::asio::associated_allocator_t<Handler>, std::allocator<void>> &&
                  std::max(alignof(Handler), alignof(decltype(executor_of(handler)))) <=
                      __STDCPP_DEFAULT_NEW_ALIGNMENT__)
        return block_allocator<char>();
    else
        return boost::asio::get_associated_allocator(handler);
}

// An `Outcome` has a completion `signature`; the milestone to wait `until`; what cancelling does, as `cancelled`; the
// `holder` that keeps the job meanwhile; and `get(job&, aborted)`, which gives the handler's arguments as a tuple.
template <class Handler, class Outcome>
class async_job final : public async_job_base {
    using allocator = decltype(allocator_for(std::declval<Handler&>()));
    using deleter = boost::alloc_deleter<async_job, allocator>;
    using work = completion_work<decltype(executor_of(std::declval<Handler&>()))>;

public:
    explicit async_job(Handler&& handler)
        : async_job_base(Outcome::until), handler_(std::move(handler)), work_(executor_of(handler_)) {}

    // Everything that can fail comes before `begin`, which starts the job.
    template <class Begin>
    static void launch(Handler handler, Begin&& begin) {
        const allocator alloc = allocator_for(handler);
        auto slot = boost::asio::get_associated_cancellation_slot(handler);
        auto self = boost::allocate_unique<async_job>(alloc, std::move(handler));
        auto* canceller =
            slot.is_connected() ? &slot.template emplace<async_job_canceller>(Outcome::cancelled) : nullptr;
        self->job_ = typename Outcome::holder(std::forward<Begin>(begin)());
        job& started = *job_of(self->job_);
        if (canceller)
            canceller->attach(started, *self.release().ptr());
        else
            started.attach(*self.release().ptr());
    }

    void wake() noexcept override {
        // The handler may run, and this operation be freed, before execute() returns.
        const work keep(std::move(work_));
        hand_over([&keep, alloc = boost::asio::get_associated_allocator(handler_)](function f) {
            keep.post(std::move(f), alloc);
        });
    }

private:
    void run() override {
        auto arguments = Outcome::get(*job_of(job_), aborted);
        std::apply(release(), std::move(arguments));
    }

    void drop() noexcept override { release(); }

    // Frees the operation. The handler outlives it, as it may own the allocator's memory.
    Handler release() {
        deleter free(allocator_for(handler_));
        Handler handler(std::move(handler_));
        free(typename deleter::pointer(1, this));
        return handler;
    }

    Handler handler_;
    work work_;
    typename Outcome::holder job_;
};

// `begin(executor of the handler, arguments...)` starts a job and returns it. If it has a `default_executor()`, that is
// where a handler with none of its own runs.
template <class Outcome, class Begin>
struct initiate_job {
    // asio::cancel_after puts its timer here. On the pool itself, it would not fire while the workers are stuck.
    using executor_type = boost::asio::system_executor;
    executor_type get_executor() const noexcept { return {}; }

    template <class Handler, class... Args>
    void operator()(Handler&& handler, Args&&... args) const {
        const auto executor = executor_of(handler);
        const auto start = [&] { return begin(executor, std::forward<Args>(args)...); };
        if constexpr (std::is_same_v<decltype(executor), const executor_type> &&
                      requires { begin.default_executor(); }) {
            const auto chosen = boost::asio::get_associated_executor(handler, begin.default_executor());
            auto bound = boost::asio::bind_executor(chosen, std::forward<Handler>(handler));
            async_job<decltype(bound), Outcome>::launch(std::move(bound), start);
        } else {
            async_job<std::decay_t<Handler>, Outcome>::launch(std::forward<Handler>(handler), start);
        }
    }

    Begin begin;
};

template <class Outcome, class Token, class Begin, class... Args>
auto async_job_operation(Token&& token, Begin begin, Args&&... args) {
    return boost::asio::async_initiate<Token, typename Outcome::signature>(
        initiate_job<Outcome, Begin>{std::move(begin)}, token, std::forward<Args>(args)...);
}

// The same, for an outcome that begins with an exception_ptr. Boost 1.81's yield_context cannot take one, so it is
// given a tuple, which is unpacked here.
template <class Outcome, class Token, class... Args>
auto async_result_operation(Token&& token, Args&&... args) {
    if constexpr (requires { token.reset_cancellation_state(); }) {
        auto outcome = async_job_operation<Outcome>(boost::asio::as_tuple(token), std::forward<Args>(args)...);
        if (std::get<0>(outcome))
            std::rethrow_exception(std::get<0>(outcome));
        if constexpr (std::tuple_size_v<decltype(outcome)> == 2)
            return std::get<1>(std::move(outcome));
    } else {
        return async_job_operation<Outcome>(std::forward<Token>(token), std::forward<Args>(args)...);
    }
}

// The outcome of a wait that only says that the job has settled.
struct settled_outcome {
    using signature = void(boost::system::error_code);
    using holder = job_ptr;
    static constexpr milestone until = milestone::settled;
    static constexpr on_cancel cancelled = on_cancel::stop_waiting;

    static std::tuple<boost::system::error_code> get(job&, bool aborted) noexcept {
        return {aborted ? make_error_code(boost::asio::error::operation_aborted) : boost::system::error_code()};
    }
};

} // namespace sluice::detail
