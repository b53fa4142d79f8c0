#pragma once

#include "ledger.hpp"
#include "support/instruments.hpp"

#include <sluice/sluice.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/ip/udp.hpp>
#include <boost/asio/steady_timer.hpp>

#include <deque>
#include <list>

namespace storm {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using boost::system::error_code;

// One thread's random use of the pools.
class actor {
public:
    actor(std::uint64_t seed, ledger& book, sluice::scheduled_executor_service& service, sluice::thread_pool& pool)
        : d_(seed), book_(book), service_(service), pool_(pool) {}

    void play(int steps) {
        constexpr void (actor::*moves[])() = {&actor::flood, &actor::submit,  &actor::submit,   &actor::cancel,
                                              &actor::nest,  &actor::offload, &actor::schedule, &actor::group,
                                              &actor::do_io, &actor::steer,   &actor::use_pool};
        for (int step = 0; step < steps; ++step) {
            try {
                (this->*moves[d_.below(std::size(moves))])();
                if (d_.below(4 * steps) == 0)
                    end_early();
            } catch (const boost::system::system_error& e) {
                require(e.code().category() == sluice::error_category(), "only Sluice's errors are thrown");
            } catch (const failure&) { // a task's own, through caller_runs or a wait
            }
        }
    }

    // Every future must settle, with an outcome that agrees with what its task did.
    void settle() {
        for (tracked& t : std::exchange(futures_, {})) {
            t.future.wait();
            const error_code error = t.future.error();
            const bool may_have_run = error == sluice::errc::cancelled || error == sluice::errc::timed_out;
            require(may_have_run || *t.ran == !error, "a future tells what became of its task");
            require(t.cancels == t.future.is_cancelled() || (t.is_scheduled && t.cancels == 0), "one cancel wins");
        }
    }

private:
    struct tracked {
        sluice::future<int> future;
        body::flag ran;
        bool is_scheduled = false;
        int cancels = 0;
    };

    // Counts a completion handler that must be called exactly once.
    struct handler {
        explicit handler(ledger& l) : book(&l) { ++l.pending_handlers; }
        handler(handler&& other) noexcept : book(std::exchange(other.book, nullptr)) {}
        ~handler() { require(!book, "a completion handler is called"); }
        void operator()(auto&&...) { --std::exchange(book, nullptr)->pending_handlers; }

        ledger* book;
    };

    body make(body::flag ran = nullptr) { return {book_, d_.chance(2), std::move(ran)}; }
    static body::flag new_flag() { return std::make_shared<std::atomic<bool>>(false); }

    sluice::task_options settings() {
        const auto limit = [&] {
            return d_.chance(15) ? sluice::duration(d_.below(200) * 1us) : sluice::duration::never();
        };
        return {.label = d_.chance(30) ? "labelled" : "", .start_within = limit(), .timeout = limit()};
    }

    void flood() {
        for (int n = d_.one_of({1, 10, 300}); n > 0; --n)
            n % 2 ? service_.execute(make()) : asio::post(service_, make());
    }

    void submit() {
        auto ran = new_flag();
        auto f = d_.chance(50) ? service_.submit(settings(), make(ran)) : service_.try_submit(settings(), make(ran));
        futures_.push_back({std::move(f), std::move(ran)});
    }

    void cancel() {
        for (std::size_t back = 1; back <= std::min<std::size_t>(futures_.size(), 3); ++back) {
            tracked& t = futures_[futures_.size() - back];
            if (d_.chance(30))
                t.cancels += d_.chance(50) ? t.future.cancel(d_.chance(50)) : t.future.cancel_and_wait();
            else if (d_.chance(20))
                d_.chance(50) ? t.future.async_wait(handler(book_)) : void(t.future.wait_for(10us));
        }
    }

    void nest() {
        service_.execute([&s = service_, child = make()]() mutable { s.try_submit(std::move(child)).get(); });
    }

    void offload() {
        asio::cancellation_signal signal;
        auto token = asio::bind_cancellation_slot(signal.slot(), handler(book_));
        if (d_.chance(50))
            service_.async_submit(settings(), make(), std::move(token));
        else
            service_.async_post(make(), std::move(token));
        if (d_.chance(40))
            signal.emit(asio::cancellation_type::all);
    }

    void schedule() {
        auto ran = new_flag();
        futures_.push_back({service_.schedule(d_.below(300) * 1us, make(ran)), ran, true});
        auto periodic = service_.schedule_at_fixed_rate(0s, 20us, [held = make()] {}, {.missed = sluice::missed::skip});
        if (d_.chance(99))
            d_.chance(50) ? periodic.cancel() : periodic.cancel_and_wait();
    }

    void group() {
        std::vector<body> bodies;
        for (int n = 1 + d_.below(4); n > 0; --n)
            bodies.push_back(make());
        const auto limit = d_.chance(50) ? sluice::duration(50us) : sluice::duration::never();
        sluice::task_group g(service_);
        sluice::completion_service<int> c(service_);
        switch (d_.below(4)) {
        case 0:
            for (const auto& f : service_.invoke_all(std::move(bodies), limit))
                require(f.is_done(), "invoke_all returns settled futures");
            break;
        case 1:
            service_.invoke_any(bodies, limit);
            break;
        case 2:
            if (const auto given = c.submit(std::move(bodies[0])); given.valid())
                require(c.take() == given, "a completion service yields what it was given");
            break;
        default:
            for (body& b : bodies)
                g.run(std::move(b));
            if (d_.chance(70))
                d_.chance(50) ? g.wait() : g.async_wait(handler(book_));
        }
    }

    void do_io() {
        using asio::ip::udp;
        const auto executor = d_.one_of<asio::any_io_executor>(
            {service_.get_executor(), asio::make_strand(service_), pool_.get_executor()});
        if (d_.chance(90)) {
            auto timer = std::make_shared<asio::steady_timer>(executor, d_.below(100) * 1us);
            timer->async_wait([timer, b = make()](error_code) mutable { b(); });
            asio::dispatch(executor, make());
        } else if (sockets_++ < 100) { // after termination they stay open until the service goes
            auto socket = std::make_shared<udp::socket>(executor, udp::endpoint(asio::ip::address_v4::loopback(), 0));
            socket->send_to(asio::buffer("x"), socket->local_endpoint());
            socket->async_wait(udp::socket::wait_read, [socket, b = make()](error_code) mutable { b(); });
        }
    }

    void steer() {
        switch (d_.below(40)) {
        case 0:
            return service_.set_core_threads(d_.below(4));
        case 1:
            return service_.set_max_threads(3 + d_.below(4));
        case 2:
            return service_.set_keep_alive((1 + d_.below(500)) * 1us);
        case 3:
            return service_.allow_core_timeout(d_.chance(50));
        case 4:
            return void(service_.prestart_all_core_threads());
        case 5:
            return void(service_.evict_oldest());
        case 6:
            return void(service_.workers());
        case 7:
            return void(sluice::prometheus_text(service_, pool_));
        case 8:
            return service_.async_await_termination(handler(book_));
        case 9:
            return pool_.wait_idle();
        default:
            return void(service_.stats());
        }
    }

    void use_pool() {
        for (int n = d_.one_of({1, 10, 300}); n > 0; --n) {
            ++book_.must_run;
            asio::post(pool_, [this, b = make()]() mutable {
                asio::post(pool_, [this, b = std::move(b)]() mutable { --book_.must_run, b(); });
            });
        }
        auto ran = new_flag();
        futures_.push_back({sluice::submit(pool_, make(ran)), ran});
    }

    void end_early() {
        if (d_.chance(30))
            return service_.shutdown();
        if (d_.chance(50))
            return service_.async_drain(d_.below(300) * 1us, handler(book_));
        for (sluice::task& t : service_.shutdown_now()) {
            if (d_.chance(50))
                asio::post(pool_, std::move(t));
        }
    }

    dice d_;
    ledger& book_;
    sluice::scheduled_executor_service& service_;
    sluice::thread_pool& pool_;
    std::deque<tracked> futures_;
    int sockets_ = 0;
};

} // namespace storm
