#pragma once

// Every asynchronous operation of Sluice is a wait for a job. This is the one implementation of that wait.

#include <sluice/detail/completion_work.hpp>
#include <sluice/detail/job.hpp>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/associated_allocator.hpp>
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/cancellation_type.hpp>
#include <boost/asio/error.hpp>
#include <boost/core/allocator_access.hpp>
#include <boost/smart_ptr/allocate_unique.hpp>

#include <tuple>

namespace sluice::detail {

// The part of an operation that does not depend on its handler.
class SLUICE_DECL async_job_base : public job_waiter {
public:
    using job_waiter::job_waiter;

    bool aborted = false; // the wait was cancelled; the job goes on

protected:
    ~async_job_base() = default;

    // Calls `post(context)`, which gives this operation to an executor. While that fails, the operation stays with
    // this thread and it tries again. Returns false, having said so on stderr, if it gives up.
    bool hand_over(void (*post)(void*), void* context) noexcept;
    // Whether the function object being destroyed belongs to such a failed attempt.
    bool is_being_returned() const noexcept;
};

// Lives in the handler's cancellation slot. As with Asio's own I/O objects it stays there after completion, since only
// the signal's owner may touch the slot; by then it has no effect.
struct async_job_canceller {
    SLUICE_DECL void operator()(boost::asio::cancellation_type type) const;

    job_ptr target;
    std::uint64_t ticket = 0; // set if only the wait is to be cancelled
};

// `Outcome::get(job&, aborted)` gives the handler's arguments as a tuple. With `Outcome::until == settled` the wait is
// an onlooker's, and cancelling it leaves the job alone; with `finished` the job is the operation's own.
template <class Handler, class Outcome>
class async_job final : public async_job_base {
    using allocator = boost::asio::associated_allocator_t<Handler>;
    using deleter = boost::alloc_deleter<async_job, allocator>;
    using work = completion_work<decltype(executor_of(std::declval<Handler&>()))>;

public:
    explicit async_job(Handler&& handler)
        : async_job_base(Outcome::until), handler_(std::move(handler)), work_(executor_of(handler_)) {}

    // Everything that can fail comes before `begin`, which starts the job.
    template <class Begin>
    static void launch(Handler handler, Begin&& begin) {
        const allocator alloc = boost::asio::get_associated_allocator(handler);
        auto slot = boost::asio::get_associated_cancellation_slot(handler);
        auto self = boost::allocate_unique<async_job>(alloc, std::move(handler));
        auto* canceller = slot.is_connected() ? &slot.template emplace<async_job_canceller>() : nullptr;
        const job_ptr started = std::forward<Begin>(begin)();
        const std::uint64_t ticket = canceller && Outcome::until == milestone::settled ? job::new_ticket() : 0;
        if (canceller)
            *canceller = {started, ticket};
        self->job_ = started;
        started->attach(*self.release().ptr(), ticket);
    }

    void wake() noexcept override {
        // The handler may run, and this operation be freed, before execute() returns.
        const work keep(std::move(work_));
        auto post = [this, &keep, alloc = boost::asio::get_associated_allocator(handler_)] {
            keep.post(completion(this), alloc);
        };
        if (!hand_over([](void* f) { (*static_cast<decltype(post)*>(f))(); }, &post))
            release();
    }

private:
    class completion {
    public:
        explicit completion(async_job* op) noexcept : op_(op) {}
        completion(completion&& other) noexcept : op_(std::exchange(other.op_, nullptr)) {}

        ~completion() {
            if (op_ && !op_->is_being_returned())
                op_->release();
        }

        void operator()() {
            auto arguments = Outcome::get(*op_->job_, op_->aborted);
            std::apply(std::exchange(op_, nullptr)->release(), std::move(arguments));
        }

    private:
        async_job* op_;
    };

    // Frees the operation. The handler outlives it, as it may own the allocator's memory.
    Handler release() {
        deleter free(boost::asio::get_associated_allocator(handler_));
        Handler handler(std::move(handler_));
        free(typename deleter::pointer(1, this));
        return handler;
    }

    Handler handler_;
    work work_;
    job_ptr job_;
};

// `begin(executor of the handler, arguments...)` starts a job and returns it.
template <class Outcome, class Begin>
struct initiate_job {
    // asio::cancel_after puts its timer here. On the pool itself, it would not fire while the workers are stuck.
    using executor_type = boost::asio::system_executor;
    executor_type get_executor() const noexcept { return {}; }

    template <class Handler, class... Args>
    void operator()(Handler&& handler, Args&&... args) const {
        const auto executor = executor_of(handler);
        async_job<std::decay_t<Handler>, Outcome>::launch(std::forward<Handler>(handler),
                                                          [&] { return begin(executor, std::forward<Args>(args)...); });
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
    static constexpr milestone until = milestone::settled;

    static std::tuple<boost::system::error_code> get(job&, bool aborted) noexcept {
        return {aborted ? make_error_code(boost::asio::error::operation_aborted) : boost::system::error_code()};
    }
};

} // namespace sluice::detail
