#include <sluice/detail/listener.hpp>

#include "compose/plain_strand.hpp"
#include "compose/serve_job.hpp"
#include "limiter/limiter_core.hpp"

#include <sluice/detail/make_job.hpp>
#include <sluice/detail/outcome_reader.hpp>

#include <boost/asio/dispatch.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include <poll.h>

namespace sluice::detail {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

constexpr std::chrono::milliseconds shortest_pause{5};
constexpr std::chrono::milliseconds longest_pause{100};

// A socket that never listened, or that has been shut down, reports a hang-up for good.
bool has_hung_up(int descriptor) noexcept {
    pollfd request{.fd = descriptor, .events = 0, .revents = 0};
    return ::poll(&request, 1, 0) > 0;
}

// The loop waits for a client, then for a place in the limiter, and only then accepts. All of it runs on `strand_`.
//
// A wait for an error on the acceptor is pending throughout. Closing the acceptor aborts that wait, and unlike a wait
// to read, it stays pending while clients are in the backlog.
class accept_loop final : public serve_job::loop, public std::enable_shared_from_this<accept_loop> {
public:
    accept_loop(std::shared_ptr<listener> source, const asio::any_io_executor& executor, limiter_core& sessions)
        : listener_(std::move(source)), sessions_(sessions.shared_from_this()), strand_(make_plain_strand(executor)),
          pause_timer_(strand_) {}

    // If the loop has not ended, the context is destroying its handlers, and the acceptor may have gone already.
    ~accept_loop() {
        if (job_)
            complete(asio::error::operation_aborted);
    }

    job_ptr start() {
        const boost::intrusive_ptr<serve_job> j(
            new serve_job(weak_from_this(), asio::query(strand_, asio::execution::context)));
        job_ = j;
        j->start();
        asio::post(strand_, [self = shared_from_this()] { self->step(&accept_loop::begin); });
        return j;
    }

private:
    using action = void (accept_loop::*)();

    void post_step() override {
        asio::post(strand_, [self = shared_from_this()] { self->step(&accept_loop::accept_if_reserved); });
    }

    // Every event comes through here, with what to do next unless it is time to end.
    void step(action next, error_code error = {}) {
        if (!job_)
            return;
        if (sessions_->parts().control.is_shutdown())
            return end({});
        if (job_->is_cancelled() || !listener_->is_open())
            return end(asio::error::operation_aborted);
        if (error)
            return end(error);
        try {
            (this->*next)();
        } catch (const std::bad_alloc&) { // a wait could not be started, so there is nothing to go on from
            end(asio::error::no_memory);
        }
    }

    auto resume_with(action next) {
        return [self = shared_from_this(), next](error_code error) {
            asio::dispatch(self->strand_, [self, next, error] { self->step(next, error); });
        };
    }

    void begin() {
        job_->shutdown.await(*sessions_->parts().control.shutdown_event());
        error_code error;
        listener_->prepare(error);
        if (error)
            return end(error);
        await_close();
        if (job_)
            await_client();
    }

    // The wait also completes for a hang-up, which may be a stale one from before listen().
    void await_close() {
        if (has_hung_up(listener_->native_handle()))
            return end(asio::error::invalid_argument);
        listener_->async_wait(asio::socket_base::wait_error,
                              {cancel_close_wait_.slot(), resume_with(&accept_loop::await_close)});
    }

    void await_client() {
        listener_->async_wait(asio::socket_base::wait_read,
                              {cancel_client_wait_.slot(), resume_with(&accept_loop::reserve)});
    }

    void reserve() {
        reserving_ = outcome_reader(reserve_place(*sessions_));
        if (reserving_.get()->reached(milestone::finished))
            accept_if_reserved();
        else
            job_->reserved.await(*reserving_.get());
    }

    void accept_if_reserved() {
        if (!reserving_.get() || !reserving_.get()->reached(milestone::finished))
            return;
        const outcome_reader reserved = std::move(reserving_);
        if (!reserved.get()->succeeded()) // the limiter has just been shut down
            return end({});
        if (accept(std::move(value_of<reservation>(*reserved.get())))) {
            pause_ = shortest_pause;
            return await_client();
        }
        pause_timer_.expires_after(std::exchange(pause_, std::min(2 * pause_, longest_pause)));
        pause_timer_.async_wait(resume_with(&accept_loop::await_client));
    }

    // Returns false if the client may still be in the backlog, so that trying again at once would spin.
    bool accept(reservation held) noexcept {
        error_code error;
        try {
            // A context opens its reactor's descriptors for its first I/O object. If there are none to be had, that
            // must fail while the client is still in the backlog.
            const asio::steady_timer opens_reactor(held.executor());
            connection client = listener_->accept(error);
            if (!error)
                serve(std::move(client), held);
            else if (error != asio::error::would_block) // another process, or another loop, may have been first
                throw boost::system::system_error(error, "cannot accept");
            return true;
        } catch (...) {
            report_to(*sessions_, std::current_exception());
            return error == asio::error::connection_aborted;
        }
    }

    void serve(connection client, reservation& held) {
        if (listener_->has_coroutine_handler()) {
            return held.run(make_futureless_job([source = listener_, client = std::move(client)]() mutable {
                return source->serve(std::move(client));
            }));
        }
        // A loop with one thread is serial already, and a strand would cost every operation of the connection.
        const asio::any_io_executor executor = sessions_->has_serial_loops()
                                                   ? asio::prefer(held.executor(), asio::execution::blocking.possibly)
                                                   : make_plain_strand(held.executor());
        asio::post(executor, [source = listener_, sessions = sessions_, client = std::move(client), executor,
                              granted = held.to_permit()]() mutable {
            try {
                // As with a task, none begins after shutdown_now().
                if (granted && sessions->parts().control.state() < run_state::stop)
                    source->serve(std::move(client), executor, std::move(granted));
            } catch (...) {
                report_to(*sessions, std::current_exception());
            }
        });
    }

    void end(error_code result) {
        cancel_close_wait_.emit(asio::cancellation_type::terminal);
        cancel_client_wait_.emit(asio::cancellation_type::terminal);
        pause_timer_.cancel();
        complete(result);
    }

    // The acceptor may be destroyed as soon as the job finishes. Handlers that come back later find `job_` null.
    void complete(error_code result) noexcept {
        const auto j = std::move(job_);
        j->shutdown.stop_awaiting(*sessions_->parts().control.shutdown_event());
        if (const outcome_reader abandoned = std::move(reserving_); abandoned.get()) {
            j->reserved.stop_awaiting(*abandoned.get());
            abandoned.get()->cancel(errc::cancelled, false);
        }
        listener_.reset();
        j->store(result);
        j->finish();
    }

    std::shared_ptr<listener> listener_;
    const std::shared_ptr<limiter_core> sessions_;
    const asio::any_io_executor strand_;
    boost::intrusive_ptr<serve_job> job_; // null once the loop has ended
    outcome_reader reserving_;            // the wait for a place, if there is one
    asio::steady_timer pause_timer_;
    std::chrono::milliseconds pause_ = shortest_pause;
    asio::cancellation_signal cancel_close_wait_;
    asio::cancellation_signal cancel_client_wait_;
};

} // namespace

job_ptr start_serving(std::shared_ptr<listener> source, const asio::any_io_executor& executor, limiter_core& sessions) {
    return std::make_shared<accept_loop>(std::move(source), executor, sessions)->start();
}

} // namespace sluice::detail
