#pragma once

// Every asynchronous operation of Sluice is a wait for a job. This is the one implementation of that wait.

#include <sluice/detail/asio/wrappers.hpp>
#include <sluice/detail/async_job_base.hpp>
#include <sluice/detail/completion_work.hpp>
#include <sluice/detail/erased_executor.hpp>
#include <sluice/detail/execution_context_of.hpp>
#include <sluice/detail/outcome_reader.hpp>
#include <sluice/detail/recycler.hpp>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/associated_allocator.hpp>
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/smart_ptr/allocate_unique.hpp>

#include <algorithm>
#include <tuple>

namespace sluice::detail {

// Where the operation of `handler` is kept: in the block cache, unless the handler has an allocator or needs one.
template <class Handler>
auto allocator_for(const Handler& handler) noexcept {
    if constexpr (std::is_same_v<boost::asio::associated_allocator_t<Handler>, std::allocator<void>> &&
                  (std::max)(alignof(Handler), alignof(decltype(executor_of(handler)))) <=
                      __STDCPP_DEFAULT_NEW_ALIGNMENT__)
        return block_allocator<char>();
    else
        return boost::asio::get_associated_allocator(handler);
}

// An `Outcome` has a completion `signature`; the milestone to wait `until`; what cancelling does, as `cancelled`; the
// `holder` that keeps the job meanwhile; and `get(job&, aborted)`, which gives the handler's arguments as a tuple. It
// has `lends_variables` if the job may refer to what the handler owns.
template <class Handler, class Executor, class Outcome>
class async_job final : public async_job_base {
    using allocator = decltype(allocator_for(std::declval<Handler&>()));
    using deleter = boost::alloc_deleter<async_job, allocator>;

public:
    async_job(Handler&& handler, const Executor& executor)
        : async_job_base(Outcome::until), allocator_(allocator_for(handler)), handler_(std::move(handler)),
          work_(executor) {}

    // Everything that can fail comes before `begin`, which starts the job.
    template <class Begin>
    static void launch(Handler handler, const Executor& executor, std::shared_ptr<operation_timer> timer, Begin begin) {
        const allocator alloc = allocator_for(handler);
        auto slot = boost::asio::get_associated_cancellation_slot(handler);
        auto self = boost::allocate_unique<async_job>(alloc, std::move(handler), executor);
        self->prepare(execution_context_of(executor), std::move(timer));
        auto* canceller =
            slot.is_connected() ? &slot.template emplace<async_job_canceller>(Outcome::cancelled) : nullptr;
        self->job_ = typename Outcome::holder(begin());
        job& started = *job_of(self->job_);
        self.release().ptr()->start(started, canceller, declares_slot<Handler> && lends_variables);
    }

private:
    static constexpr bool lends_variables = requires { requires Outcome::lends_variables; };

    void post() noexcept override {
        // The handler may run, and this operation be freed, before execute() returns.
        const completion_work<Executor> keep(std::move(work_));
        hand_over([&keep, alloc = boost::asio::get_associated_allocator(handler_)](function f) {
            keep.post(std::move(f), alloc);
        });
    }

    void run() override {
        auto arguments = Outcome::get(*job_of(job_), aborted);
        std::apply(release(), std::move(arguments));
    }

    void drop() noexcept override { release(); }

    void cancel_timer() noexcept override {
        if constexpr (declares_slot<Handler>)
            std::apply(std::move(handler_), decltype(Outcome::get(*job_of(job_), aborted))());
    }

    // Frees the operation. The handler outlives it, as it may own the allocator's memory.
    Handler release() {
        deleter free(allocator_);
        Handler handler(std::move(handler_));
        free(typename deleter::pointer(1, this));
        return handler;
    }

    [[no_unique_address]] allocator allocator_;
    Handler handler_;
    completion_work<Executor> work_;
    typename Outcome::holder job_;
};

// If `fallback` is a service's default executor, tells it which job its handler waits for.
SLUICE_DECL void set_awaited_task(const boost::asio::any_io_executor& fallback, job& task) noexcept;

// `begin(executor of the handler, arguments...)` starts a job and returns it. A handler with no executor of its own
// runs on `begin.default_executor()`, if there is one, and else on system_executor.
template <class Outcome, class Begin>
class initiate_job : public timed_initiation {
    using any_executor = boost::asio::any_io_executor;

public:
    explicit initiate_job(Begin begin) : begin_(std::move(begin)) {}

    template <class Handler, class... Args>
    void operator()(Handler&& handler, Args&&... args) const {
        using own = decltype(executor_of(handler));
        const std::shared_ptr<operation_timer> held = std::move(timer_);
        const auto start = [&](const auto& executor) { return begin_(executor, std::forward<Args>(args)...); };
        if constexpr (std::is_same_v<own, boost::asio::system_executor> ||
                      std::is_same_v<own, boost::asio::any_completion_executor>) {
            const any_executor fallback = default_executor();
            const auto chosen = boost::asio::get_associated_executor(handler, fallback);
            const any_executor known = recognise(chosen);
            if (known == fallback) {
                launch<Handler>(handler, held ? held->serialise(fallback) : fallback, held, [&](const auto&) {
                    auto j = start(fallback);
                    set_awaited_task(fallback, *job_of(j));
                    return j;
                });
            } else if (known) {
                launch_on_own<Handler>(handler, known, held, start);
            } else if constexpr (std::is_same_v<own, boost::asio::any_completion_executor>) {
                launch<Handler>(handler, chosen, nullptr, start);
            }
        } else {
            launch_on_own<Handler>(handler, executor_of(handler), held, start);
        }
        if (held)
            held->release();
    }

private:
    any_executor default_executor() const {
        if constexpr (requires { begin_.default_executor(); })
            return begin_.default_executor();
        else
            return boost::asio::system_executor();
    }

    template <class Handler, class Executor, class Start>
    static void launch_on_own(Handler& handler, const Executor& executor, const std::shared_ptr<operation_timer>& timer,
                              const Start& start) {
        if constexpr (declares_slot<std::decay_t<Handler>> && std::is_constructible_v<any_executor, Executor>) {
            if (timer)
                timer->follow(any_executor(executor));
        }
        launch<Handler>(handler, executor, timer, start);
    }

    template <class Handler, class Executor, class Start>
    static void launch(Handler& handler, const Executor& executor, const std::shared_ptr<operation_timer>& timer,
                       const Start& start) {
        async_job<std::decay_t<Handler>, Executor, Outcome>::launch(std::forward<Handler>(handler), executor,
                                                                    timer ? timer->share() : nullptr,
                                                                    [&] { return start(executor); });
    }

    Begin begin_;
};

// Gives `Begin` a default_executor().
template <class Begin, class Choose>
struct with_default_executor : Begin {
    with_default_executor(Begin begin, Choose choose) : Begin(std::move(begin)), default_executor(std::move(choose)) {}

    Choose default_executor;
};

template <class Outcome, class Token, class Begin, class... Args>
auto async_job_operation(Token&& token, Begin begin, Args&&... args) {
    return boost::asio::async_initiate<Token, typename Outcome::signature>(
        initiate_job<Outcome, Begin>(std::move(begin)), token, std::forward<Args>(args)...);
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
