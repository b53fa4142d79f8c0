#include "task/coroutine.hpp"

#include "asio/contexts.hpp"
#include "asio/spawn.hpp"
#include "core/call_guard.hpp"
#include "core/scope.hpp"
#include "task/carried_context.hpp"
#include "task/context_watch.hpp"
#include "task/failure_sink.hpp"
#include "task/serial_queue.hpp"

#include <sluice/detail/make_job.hpp>

#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>

namespace sluice::detail {

namespace asio = boost::asio;

// One run of a coroutine task, and the serial executor that it runs on. The executor may outlive the task, for the I/O
// objects and coroutines that the task leaves behind. Once the task has ended it is a plain strand.
//
// Only the thread that has the queue's turn touches the fields, but for the two guards that wake() uses.
class coroutine_run final : public serial_queue, private spawned_coroutine, private token_user, private job_waiter {
public:
    coroutine_run(job& j, const asio::any_io_executor& inner, run_observer& observer)
        : serial_queue(inner), job_waiter(milestone::finished), job_(&j), observer_(&observer) {}

    // `own` is the observer, if this run is to own it.
    void launch(const task_context* context, std::unique_ptr<coroutine_observer> own) noexcept {
        own_observer_ = std::move(own);
        unheard_context_ = context;
        run_first();
    }

    // The context is shut down at the task's end, and on Windows that would wait for the executors that track work.
    void own_context(std::shared_ptr<void> context) noexcept {
        own_context_ = std::move(context);
        hide_work();
    }

    bool has_ended() const noexcept { return !job_; }

private:
    using run_ptr = boost::intrusive_ptr<coroutine_run>;

    asio::awaitable<void> make_body() override { return job_->make_coroutine(); }

    // A coroutine whose last operation was bound to another executor returns there. And one that returns without having
    // suspended must let what it has posted run first, while its captures are alive. Either ends in a later turn.
    void on_return(std::exception_ptr error) noexcept override {
        if (is_running_here() && !(is_spawning_ && was_posted_to()))
            return run_ptr(this, false)->end_with(std::move(error));
        struct report_destruction {
            void operator()(coroutine_run* run) const noexcept { run->on_destroyed(); }
        };
        auto in_turn = [self = std::unique_ptr<coroutine_run, report_destruction>(this),
                        error = std::move(error)]() mutable { self.release()->on_return(std::move(error)); };
        // The work keeps the context's run() from returning, and the context from being destroyed, during the post.
        const executor<true> work(*this, false);
        persist("a coroutine task", [&] { post(std::move(in_turn)); });
    }

    // When the launch throws, Asio may destroy the coroutine later, after start() has ended the task.
    void on_destroyed() noexcept override {
        const run_ptr coroutines_reference(this, false);
        if (!is_spawning_ && !has_ended())
            end(nullptr, false, errc::shut_down);
    }

    void end_with(std::exception_ptr error) noexcept {
        if (error)
            hear_context();
        if (error && job_->stop.requested() && is_cancellation(error, true))
            end(nullptr, false, errc::cancelled);
        else
            end(std::move(error), false, {});
    }

    void start() noexcept override {
        std::exception_ptr error = std::exchange(context_error_, nullptr);
        bool vetoed = true;
        try {
            observer_->starting(job_);
            vetoed = false;
            if (!error)
                return spawn();
        } catch (...) {
            error = std::current_exception();
        }
        if (!has_ended()) // co_spawn may throw after the body has returned
            end(std::move(error), vetoed, {});
    }

    void spawn() {
        const task_frame frame(job_, &in_coroutine_);
        {
            const scoped_value spawning(is_spawning_, true);
            add_reference(); // for on_return() or on_destroyed()
            spawn_here(*this, get_executor(), signal_.slot());
        }
        if (!has_ended())
            on_first_suspension();
    }

    // What a task needs only once it has suspended: to count as work, and to be cancelled by a stop request.
    void on_first_suspension() noexcept {
        add_work();
        kept_job_ = job_;
        if (own_observer_)
            own_observer_->outlasts_launch();
        hear_context();
        persist("a coroutine task", [this] { context_watch_ = &context_watch::find(context()); });
        await_stop_request();
    }

    // Requests that came while it was not listening are delivered here, ahead of a completion that is already queued.
    void await_stop_request() noexcept {
        add_reference(); // for wake()
        while (!has_ended()) {
            if (job_->stop.attach(*this))
                return;
            cancel();
        }
        remove_reference(); // not the last: the turn has one
    }

    void on_token_wanted() noexcept override { hear_context(); }

    // Listens to the stop requests of the service. It is put off until the task suspends, throws or wants a token.
    void hear_context() noexcept {
        const task_context* const context = std::exchange(unheard_context_, nullptr);
        if (!context || !context->coroutine_stops)
            return;
        stops_ = context->coroutine_stops;
        for (unsigned missed = stops_->join(stop_listener_, *job_); missed > 0; --missed)
            job_->request_stop();
    }

    // A cancellation signal is not thread-safe, so a stop request is posted to the coroutine's own executor. It is then
    // emitted while the coroutine is suspended, which is why one that comes between two operations is not lost.
    void wake() noexcept override {
        const run_ptr attached(this, false);
        const call_guard::pass is_active(stop_guard_);
        if (!is_active || !context_watch_)
            return;
        // A context that is being destroyed empties its queue without a lock.
        if (const call_guard::pass has_context(context_watch_->executor_guard()); has_context) {
            persist("a coroutine task", [&] {
                post([attached] {
                    attached->cancel();
                    attached->await_stop_request();
                });
            });
        }
    }

    // If the coroutine has not run since the last cancellation, it will see the two as one. So it is owed another, for
    // the clean-up that it begins when it does run.
    void cancel() noexcept {
        if (has_ended())
            return;
        ++cancellations_;
        cancellations_owed_ += std::exchange(has_unseen_cancellation_, true);
        persist("a coroutine task", [this] { signal_.emit(asio::cancellation_type::terminal); });
    }

    void end(std::exception_ptr error, bool vetoed, errc why) noexcept {
        const bool was_waiting = kept_job_ && job_->stop.detach();
        if (was_waiting)
            remove_reference(); // not the last: the caller has one
        // This waits for a request that another thread is passing on, so nothing uses the executor for this task later.
        if (kept_job_ && (!was_waiting || cancellations_ > 0))
            stop_guard_.close();
        unheard_context_ = nullptr;
        if (stops_)
            stops_->leave(stop_listener_);
        signal_.slot().clear(); // what an operation left there may hold this run's executor, and so this run
        job& j = *std::exchange(job_, nullptr);
        const auto own = std::move(own_observer_);
        if (own && std::exchange(is_resumed_, false))
            own->suspending();
        end_run(j, nullptr, *observer_, std::move(error), vetoed, why);
        values_.leave();
        if (kept_job_)
            remove_work();
    }

    void enter() noexcept override {
        if (has_ended())
            return;
        job_->resumed();
        context_error_ = values_.enter(*job_);
        if (own_observer_) {
            own_observer_->resuming(*job_);
            is_resumed_ = true;
        }
    }

    void leave() noexcept override {
        if (context_error_) // it is too late to fail the task unrun
            report({}, "a request context", std::exchange(context_error_, nullptr));
        if (std::exchange(is_resumed_, false))
            own_observer_->suspending();
        values_.suspend();
        if (has_ended())
            kept_job_.reset();
        else if (!job_->suspended())
            job_->cancel(errc::shut_down, true);
    }

    void invoke(void (*call)(void*), void* h) override {
        const task_frame frame(job_, job_ ? &in_coroutine_ : nullptr);
        const unsigned before = cancellations_;
        call(h);
        if (cancellations_ == before && std::exchange(has_unseen_cancellation_, false) && cancellations_owed_ > 0) {
            --cancellations_owed_;
            cancel();
        }
    }

    std::shared_ptr<void> own_context_; // that of the inner executor, if the task was given one of its own
    // It has no runner, so a blocking wait in the coroutine runs no other task.
    const task_context in_coroutine_{.token_user = this};
    job* job_;         // null once the task has ended
    job_ptr kept_job_; // from the first suspension until the end of the last turn; before that, the launcher has it
    run_observer* observer_;
    std::unique_ptr<coroutine_observer> own_observer_;
    carried_context values_;
    std::exception_ptr context_error_;
    bool is_spawning_ = false; // if the launch throws, start() ends the task with that exception
    bool is_resumed_ = false;
    bool has_unseen_cancellation_ = false;
    unsigned cancellations_ = 0;
    unsigned cancellations_owed_ = 0;
    call_guard stop_guard_;
    context_watch* context_watch_ = nullptr; // from the first suspension; the task ends before it goes
    asio::cancellation_signal signal_;
    const task_context* unheard_context_ = nullptr; // that of the launch, until the task listens to it
    stop_requests* stops_ = nullptr;
    stop_requests::listener stop_listener_;
};

namespace {

// For a task that has no executor. A thread that has just resumed the task may still be inside a post when the task
// ends. So its context is only shut down then, and is freed with the task's last executor.
void run_to_end(job& j, const task_context* context, run_observer& observer) {
    const auto loop = std::make_shared<closable_loop>(2); // other threads post to it
    asio::io_context& io = loop->context();
    const boost::intrusive_ptr<coroutine_run> run(new coroutine_run(j, io.get_executor(), observer));
    const on_exit destroy_handlers([&] { closable_loop::shut_down({loop.get(), 1}); });
    const auto never_out_of_work = asio::make_work_guard(io);
    run->own_context(loop);
    run->launch(context, nullptr);
    while (!run->has_ended() && !io.stopped()) { // if the task stops it, the shutdown ends the task
        try {
            io.run_one();
        } catch (...) { // from some other handler that the task posted
            report({}, "a coroutine task", std::current_exception());
        }
    }
}

} // namespace

std::exception_ptr launch_coroutine(job& j, const task_context* context, run_observer& observer) noexcept {
    try {
        if (std::unique_ptr<coroutine_observer> own = observer.for_coroutine()) {
            const boost::intrusive_ptr<coroutine_run> run(new coroutine_run(j, own->executor(), *own));
            run->launch(context, std::move(own));
        } else {
            run_to_end(j, context, observer);
        }
        return nullptr;
    } catch (...) {
        return std::current_exception();
    }
}

std::unique_ptr<coroutine_observer> observer_on_executor::for_coroutine() {
    struct on_executor final : coroutine_observer {
        explicit on_executor(asio::any_io_executor e) noexcept : where(std::move(e)) {}
        asio::any_io_executor executor() override { return std::move(where); }
        void starting(job* j) override { failures = j->outcome.failures(); }
        void ended(run_result result) noexcept override {
            if (result.unclaimed)
                failure_sink::report(failures, std::move(result.unclaimed));
        }

        asio::any_io_executor where;
        failure_sink* failures = nullptr;
    };
    return std::make_unique<on_executor>(executor_);
}

// A coroutine outlasts the calling task, and so is no part of it.
void run_on(job& j, const asio::any_io_executor& executor) noexcept {
    observer_on_executor observer(executor);
    run_job(j, j.is_coroutine() ? nullptr : task_frame::current_context(), observer);
}

} // namespace sluice::detail
