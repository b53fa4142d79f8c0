#include "task/coroutine.hpp"

#include "core/scope.hpp"
#include "task/carried_context.hpp"
#include "task/serial_queue.hpp"

#include <sluice/detail/make_job.hpp>
#include <sluice/detail/submit_calls.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/multiple_exceptions.hpp>

namespace sluice::detail {
namespace {

namespace asio = boost::asio;

// Whether this is how a cancellation comes out of an awaited operation.
bool is_cancellation(const std::exception_ptr& error) noexcept {
    try {
        std::rethrow_exception(error);
    } catch (const boost::system::system_error& e) {
        return e.code() == asio::error::operation_aborted || e.code() == errc::cancelled;
    } catch (const asio::multiple_exceptions& e) { // from || and &&
        return is_cancellation(e.first_exception());
    } catch (...) {
        return false;
    }
}

// Makes a coroutine a task to the calls that ask. It has no runner, so a blocking wait in it runs no other task.
const task_context in_coroutine;

// One run of a coroutine task, and the serial executor that it runs on. The executor may outlive the task, for the I/O
// objects and coroutines that the task leaves behind. Once the task has ended it is a plain strand.
//
// Only the thread that has the queue's turn touches the fields.
class coroutine_run final : public serial_queue {
public:
    coroutine_run(job& j, const asio::any_io_executor& inner, run_observer& observer)
        : serial_queue(inner), stop_(j.stop_token()), job_(&j), observer_(&observer) {}

    // `own` is the observer, if this run is to own it.
    void launch(const task_context* context, std::unique_ptr<coroutine_observer> own) noexcept {
        own_observer_ = std::move(own);
        if (context) {
            pool_stop_.emplace(context->stop, stop_job{job_.get()});
            coroutine_stop_.emplace(context->coroutine_stop, stop_job{job_.get()});
        }
        run_first();
    }

    bool has_ended() const noexcept { return !job_; }

private:
    // co_spawn's handler. If it is destroyed uncalled, the executor has destroyed the coroutine.
    class on_end {
    public:
        explicit on_end(coroutine_run& run) noexcept : run_(&run) {}
        on_end(on_end&&) noexcept = default;

        ~on_end() {
            // When co_spawn throws, Asio may destroy this later, after start() has ended the task.
            if (run_ && !run_->is_spawning_ && !run_->has_ended())
                run_->end(nullptr, false, errc::shut_down);
        }

        void operator()(std::exception_ptr error) {
            const auto run = std::move(run_);
            if (error && run->stop_.stop_requested() && is_cancellation(error))
                run->end(nullptr, false, errc::cancelled);
            else
                run->end(std::move(error), false, {});
        }

    private:
        boost::intrusive_ptr<coroutine_run> run_;
    };

    // A cancellation signal is not thread-safe, so the request is posted to the coroutine's own executor. It is then
    // emitted while the coroutine is suspended, which is why one that comes between two operations is not lost.
    struct cancel_on_stop {
        void operator()() const noexcept {
            persist("a coroutine task", [this] {
                run->post([pin = boost::intrusive_ptr(run)] {
                    if (!pin->has_ended())
                        pin->signal_.emit(asio::cancellation_type::terminal);
                });
            });
        }

        coroutine_run* run;
    };

    void start() noexcept override {
        std::exception_ptr error = std::exchange(context_error_, nullptr);
        bool vetoed = true;
        try {
            observer_->starting(job_.get());
            vetoed = false;
            if (!error)
                return spawn();
        } catch (...) {
            error = std::current_exception();
        }
        end(std::move(error), vetoed, {});
    }

    void spawn() {
        const task_frame frame(job_.get(), &in_coroutine);
        const scoped_value spawning(is_spawning_, true);
        cancel_on_stop_.emplace(stop_, cancel_on_stop{this});
        coroutine_body body;
        job_->make_coroutine(body);
        asio::co_spawn(get_executor(), std::move(*body.awaitable),
                       asio::bind_cancellation_slot(signal_.slot(), on_end(*this)));
    }

    void end(std::exception_ptr error, bool vetoed, errc why) noexcept {
        // These wait for a callback that another thread is inside, so nothing uses the executor for this task later.
        cancel_on_stop_.reset();
        pool_stop_.reset();
        coroutine_stop_.reset();
        signal_.slot().clear(); // what co_spawn left there holds this run's executor, and so this run
        const job_ptr j = std::move(job_);
        const auto own = std::move(own_observer_);
        if (own && std::exchange(is_resumed_, false))
            own->suspending();
        end_run(*j, nullptr, *observer_, std::move(error), vetoed, why);
        values_.leave();
    }

    void enter() noexcept override {
        if (has_ended())
            return;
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
        values_.leave();
    }

    void invoke(void (*call)(void*), void* h) override {
        const job_ptr j = job_;
        const task_frame frame(j.get(), j ? &in_coroutine : nullptr);
        call(h);
    }

    const std::stop_token stop_;
    job_ptr job_; // null once the task has ended
    run_observer* observer_;
    std::unique_ptr<coroutine_observer> own_observer_;
    carried_context values_;
    std::exception_ptr context_error_;
    bool is_spawning_ = false; // if co_spawn throws, start() ends the task with that exception
    bool is_resumed_ = false;
    asio::cancellation_signal signal_;
    std::optional<std::stop_callback<stop_job>> pool_stop_;
    std::optional<std::stop_callback<stop_job>> coroutine_stop_;
    std::optional<std::stop_callback<cancel_on_stop>> cancel_on_stop_;
};

void run_to_end(job& j, const task_context* context, run_observer& observer) {
    // A stop request posts to it from another thread, whatever the program has made of the default concurrency hint.
    asio::io_context io(BOOST_ASIO_CONCURRENCY_HINT_SAFE);
    const boost::intrusive_ptr<coroutine_run> run(new coroutine_run(j, io.get_executor(), observer));
    run->launch(context, nullptr);
    while (!run->has_ended() && !io.stopped()) { // if the task stops it, its destructor ends the task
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
        void ended(run_result) noexcept override {}

        asio::any_io_executor where;
    };
    return std::make_unique<on_executor>(executor_);
}

void run_on(task& t, const asio::any_io_executor& executor) {
    observer_on_executor observer(executor);
    closure c = release(t);
    run_task(c, task_frame::current_context(), observer);
}

} // namespace sluice::detail
