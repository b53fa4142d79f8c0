#include <sluice/detail/listener.hpp>

#include "asio/acceptor_waits.hpp"
#include "compose/acceptor_users.hpp"
#include "compose/serve_client.hpp"
#include "compose/step_waker.hpp"
#include "core/counter.hpp"
#include "limiter/dispatcher.hpp"
#include "platform/socket.hpp"

#include <sluice/detail/outcome_reader.hpp>

#include <boost/asio/dispatch.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

namespace sluice::detail {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

constexpr std::chrono::milliseconds shortest_pause{5};
constexpr std::chrono::milliseconds longest_pause{100};

// The result of async_serve. A cancellation may come on any thread, and only wakes the loop.
struct serve_job final : value_job<error_code> {
    explicit serve_job(step_waker waker) noexcept : wake_loop(std::move(waker)) {}

    void interrupt(bool) noexcept override {
        is_cancelled.store(true);
        wake_loop();
    }

    const step_waker wake_loop;
    std::atomic<bool> is_cancelled{false};
};

// The loop waits for a client, then for a place in the limiter, and only then accepts. After the limiter's shutdown it
// takes the backlog without waiting for places, and closes the acceptor. All of it runs on `strand_`.
//
// A wait for the acceptor's closing is pending throughout, so the loop hears of that while it waits for a place.
class accept_loop final : public stepper, public std::enable_shared_from_this<accept_loop> {
public:
    accept_loop(std::shared_ptr<listener> source, const asio::any_io_executor& executor, dispatcher& sessions)
        : listener_(std::move(source)), sessions_(sessions.pin()), intake_(sessions_),
          users_(asio::use_service<acceptor_users<accept_loop>>(asio::query(executor, asio::execution::context))),
          pause_timer_(executor) {}

    // If the loop has not ended, the context is destroying its handlers, and the acceptor may have gone already.
    ~accept_loop() {
        if (job_)
            complete(asio::error::operation_aborted);
    }

    job_ptr start(const asio::any_io_executor& executor) {
        const boost::intrusive_ptr<serve_job> j(new serve_job({weak_from_this(), users_.context()}));
        job_ = j;
        j->start();
        users_.join(listener_->acceptor(), *this, strand_, executor);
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
        const bool is_shutdown = sessions_->state.parts.control.is_shutdown();
        if (job_->is_cancelled.load())
            return end(asio::error::operation_aborted);
        if (!listener_->is_open())
            return end(is_shutdown ? error_code() : asio::error::operation_aborted);
        if (error && !is_shutdown)
            return end(error);
        try {
            (this->*(is_shutdown && next != &accept_loop::begin ? &accept_loop::take_backlog : next))();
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
        on_shutdown_.emplace(job_->wake_loop, sessions_->state.parts.control.shutdown_event(),
                             sessions_->state.parts.clock);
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
        if (!platform::is_listening(listener_->native_handle()))
            return end(asio::error::invalid_argument);
        async_await_close(*listener_, {cancel_close_wait_.slot(), resume_with(&accept_loop::await_close)});
    }

    void await_client() {
        async_await_client(*listener_, users_.context(),
                           {cancel_client_wait_.slot(), resume_with(&accept_loop::reserve)});
    }

    void reserve() {
        reserving_ = outcome_reader(reservation::request(*sessions_));
        if (reserving_.get()->reached(milestone::finished))
            accept_if_reserved();
        else
            on_reserved_.emplace(job_->wake_loop, reserving_.get(), sessions_->state.parts.clock);
    }

    void accept_if_reserved() {
        if (!reserving_.get() || !reserving_.get()->reached(milestone::finished))
            return;
        const outcome_reader reserved = std::move(reserving_);
        if (!reserved.get()->outcome.succeeded()) // the limiter has just been shut down
            return take_backlog();
        reservation held = std::move(value_of<reservation>(*reserved.get()));
        if (accept([&] { open_reactor(held.executor()); }, [&](accepted_client c) { serve_now(std::move(c), held); }))
            await_client();
        else
            pause();
    }

    void take_backlog() {
        stop_reserving();
        if (intake_.is_open() && !empty_backlog())
            return pause();
        listener_->close();
        // This one ends last, as its handler may open the acceptor again and start another.
        while (const auto other = users_.other_than(*this, listener_->acceptor()))
            other->end({});
        end({});
    }

    // Returns false if clients are left that cannot be accepted yet. Those who wait for a place get at most half of the
    // spare descriptors, since the sessions need some too.
    bool empty_backlog() {
        platform::backlog left = backlog_left();
        if (left.waiting == 0)
            return true;
        const std::size_t in_line = intake_.waiting();
        const std::size_t half = (platform::spare_descriptors() + in_line) / 2;
        const std::size_t room = excess(std::max<std::size_t>(half, 1), in_line);
        std::vector<accepted_client> clients;
        clients.reserve(std::min(room, left.capacity));
        const auto open_reactors = [this] {
            for (std::size_t lane = 0; lane < sessions_->state.lanes.size(); ++lane)
                open_reactor(sessions_->state.executor(lane));
        };
        const auto keep = [&](accepted_client c) { clients.push_back(std::move(c)); };
        intake_.set_unaccepted(left.waiting);
        for (; left.waiting > 0 && clients.size() < room && accept(open_reactors, keep); left = backlog_left())
            ++taken_;
        intake_.set_unaccepted(left.waiting);
        serve_in_turn(std::move(clients), intake_);
        return left.waiting == 0;
    }

    // It is asked before each accept, which with no descriptors left would fail even if nobody were waiting.
    platform::backlog backlog_left() {
        const platform::backlog all = platform::backlog_of(listener_->native_handle());
        const std::size_t allowed = excess(all.capacity, taken_);
        return {allowed, std::min(all.waiting, allowed)};
    }

    // A context opens its reactor's descriptors for its first I/O object. If there are none to be had, that must fail
    // while the client is still in the backlog.
    static void open_reactor(const asio::any_io_executor& executor) {
        if (executor)
            const asio::steady_timer first_object(executor);
    }

    // Returns false if the client may still be in the backlog, so that trying again at once would spin.
    bool accept(const auto& prepare, const auto& serve) noexcept {
        error_code error;
        try {
            prepare();
            connection client = listener_->accept(error);
            if (!error)
                serve({listener_, sessions_, std::move(client)});
            else if (error != asio::error::would_block) // another process, or another loop, may have been first
                throw boost::system::system_error(error, "cannot accept");
        } catch (...) {
            sessions_->state.parts.report(std::current_exception());
            if (error != asio::error::connection_aborted)
                return false;
        }
        pause_ = shortest_pause;
        return true;
    }

    // After the shutdown, any event leads to another attempt, and so one may fail during a pause.
    void pause() {
        if (std::exchange(is_pausing_, true))
            return;
        pause_timer_.expires_after(std::exchange(pause_, std::min(2 * pause_, longest_pause)));
        pause_timer_.async_wait([self = shared_from_this()](error_code error) {
            asio::dispatch(self->strand_, [self, error] {
                self->is_pausing_ = false;
                self->step(&accept_loop::await_client, error);
            });
        });
    }

    void stop_reserving() noexcept {
        on_reserved_.reset();
        if (const outcome_reader abandoned = std::move(reserving_); abandoned.get())
            abandoned.get()->cancel(errc::cancelled, false);
    }

    void end(error_code result) {
        if (listener_->is_open()) { // closing it has ended the waits
            cancel_close_wait_.emit(asio::cancellation_type::terminal);
            cancel_client_wait_.emit(asio::cancellation_type::terminal);
        }
        pause_timer_.cancel();
        complete(result);
    }

    // The acceptor may be destroyed as soon as the job finishes. Handlers that come back later find `job_` null.
    void complete(error_code result) noexcept {
        stop_reserving();
        const auto j = std::move(job_);
        on_shutdown_.reset();
        users_.leave(*this);
        listener_.reset();
        j->store(result);
        j->finish();
        intake_.close(); // last, so that the operation has completed when a drain does
    }

    std::shared_ptr<listener> listener_;
    const std::shared_ptr<dispatcher> sessions_;
    intake intake_;
    acceptor_users<accept_loop>& users_;
    asio::any_io_executor strand_;
    boost::intrusive_ptr<serve_job> job_; // null once the loop has ended
    outcome_reader reserving_;            // the wait for a place, if there is one
    std::size_t taken_ = 0;               // from the backlog, since the shutdown
    std::optional<reminder> on_shutdown_;
    std::optional<reminder> on_reserved_;
    asio::steady_timer pause_timer_;
    std::chrono::milliseconds pause_ = shortest_pause;
    bool is_pausing_ = false;
    asio::cancellation_signal cancel_close_wait_;
    asio::cancellation_signal cancel_client_wait_;
};

} // namespace

job_ptr start_serving(std::shared_ptr<listener> source, const asio::any_io_executor& executor, dispatcher& sessions) {
    return std::make_shared<accept_loop>(std::move(source), executor, sessions)->start(executor);
}

} // namespace sluice::detail
