// Which ways of giving a service work can be refused: each under every policy, on a full and on a shut-down service.

#include "support/support.hpp"

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/defer.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/udp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>

using namespace test;
using sluice::executor_service;
namespace reject = sluice::reject;

BOOST_AUTO_TEST_SUITE(gate)

using body = std::function<void()>;
using route = std::pair<const char*, void (*)(executor_service&, body)>;

enum class policy { abort, discard, discard_oldest, caller_runs, block_for, own };

// A service whose worker is blocked and whose queue is full.
struct saturated {
    saturated(policy p, bool shut_down)
        : service({.core_threads = 1, .queue = sluice::queue::bounded(1), .on_reject = handler(p)}) {
        hold.occupy(service);
        queued = service.submit(nothing);
        if (shut_down)
            service.shutdown();
    }

    sluice::rejection_handler handler(policy p) {
        const sluice::rejection_handler all[] = {
            reject::abort,          reject::discard,
            reject::discard_oldest, reject::caller_runs,
            reject::block_for(1ms), [this](sluice::task, executor_service&, error_code) { ++own_calls; }};
        return all[static_cast<int>(p)];
    }

    void finish() {
        hold.release();
        service.shutdown();
        service.await_termination();
    }

    int own_calls = 0;
    executor_service service;
    blocker hold;
    sluice::future<void> queued;
};

template <class Check>
void for_each_case(std::initializer_list<route> routes, Check check) {
    for (const route& r : routes) {
        for (int p = 0; p <= static_cast<int>(policy::own); ++p) {
            for (const bool shut_down : {false, true}) {
                BOOST_TEST_INFO_SCOPE(r.first << ", policy " << p << ", shut down " << shut_down);
                saturated s(static_cast<policy>(p), shut_down);
                const probe work;
                const error_code thrown = thrown_by([&] { r.second(s.service, work.task()); });
                s.finish();
                check(s, static_cast<policy>(p), shut_down, thrown, work.runs());
                BOOST_CHECK(adds_up(s.service.stats()));
            }
        }
    }
}

BOOST_AUTO_TEST_CASE(new_work_meets_the_rejection_handler) {
    for_each_case(
        {{"execute", [](executor_service& s, body f) { s.execute(std::move(f)); }},
         {"submit", [](executor_service& s, body f) { s.submit(std::move(f)); }},
         {"post", [](executor_service& s, body f) { asio::post(s, std::move(f)); }},
         {"post on the gate", [](executor_service& s, body f) { asio::post(s.get_executor(), std::move(f)); }},
         {"dispatch", [](executor_service& s, body f) { asio::dispatch(s, std::move(f)); }},
         {"use_future", [](executor_service& s, body f) { asio::post(s, asio::use_future(std::move(f))); }},
         {"bound elsewhere",
          [](executor_service& s, body f) {
              asio::post(s, asio::bind_executor(asio::system_executor(), std::move(f)));
          }}},
        [](saturated& s, policy p, bool shut_down, error_code thrown, int runs) {
            const bool throws = p == policy::abort || p == policy::block_for;
            const bool is_run = !shut_down && (p == policy::discard_oldest || p == policy::caller_runs);
            BOOST_CHECK_EQUAL(thrown, !throws ? error_code() : shut_down ? errc::shut_down : errc::queue_full);
            BOOST_CHECK_EQUAL(runs, is_run);
            BOOST_CHECK_EQUAL(s.queued.error() == errc::evicted, is_run && p == policy::discard_oldest);
            BOOST_CHECK_EQUAL(s.own_calls, p == policy::own);
            BOOST_CHECK_EQUAL(s.service.stats().rejected, !is_run);
            BOOST_CHECK_EQUAL(s.service.stats().submitted, 3U);
        });
}

asio::awaitable<void> hop_then(executor_service& s, body f) {
    co_await asio::post(s, asio::use_awaitable);
    co_await asio::post(s.get_executor(), asio::use_awaitable);
    f();
}

template <class Executor>
void after_timer(Executor&& executor, auto handler) {
    auto timer = std::make_shared<asio::steady_timer>(executor, 0s);
    timer->async_wait(asio::bind_executor(asio::get_associated_executor(handler, timer->get_executor()),
                                          [timer, handler](error_code) mutable { handler(); }));
}

BOOST_AUTO_TEST_CASE(continuations_always_run) {
    for_each_case(
        {{"defer", [](executor_service& s, body f) { asio::defer(s, std::move(f)); }},
         {"io_executor", [](executor_service& s, body f) { asio::post(s.io_executor(), std::move(f)); }},
         {"strand", [](executor_service& s, body f) { asio::post(asio::make_strand(s), std::move(f)); }},
         {"erased strand",
          [](executor_service& s, body f) {
              asio::dispatch(asio::any_io_executor(asio::make_strand(s.get_executor())), std::move(f));
          }},
         {"converted strand",
          [](executor_service& s, body f) {
              asio::strand<asio::any_io_executor> erased = asio::make_strand(s);
              erased = asio::make_strand(s);
              const asio::strand<executor_service::io_executor_type> typed = asio::make_strand(s);
              asio::post(erased, [typed, f = std::move(f)] { asio::post(typed, f); });
          }},
         {"any_io_executor",
          [](executor_service& s, body f) { asio::post(asio::any_io_executor(s.get_executor()), std::move(f)); }},
         {"bind_executor", [](executor_service& s, body f) { asio::post(asio::bind_executor(s.get_executor(), f)); }},
         {"co_spawn",
          [](executor_service& s, body f) { asio::co_spawn(s, hop_then(s, std::move(f)), asio::detached); }},
         {"timer", [](executor_service& s, body f) { after_timer(s, std::move(f)); }},
         {"timer elsewhere",
          [](executor_service& s, body f) {
              after_timer(asio::system_executor(), asio::bind_executor(s.get_executor(), std::move(f)));
          }},
         {"socket",
          [](executor_service& s, body f) {
              using asio::ip::udp;
              auto socket = std::make_shared<udp::socket>(s, udp::endpoint(asio::ip::address_v4::loopback(), 0));
              socket->send_to(asio::buffer("x"), socket->local_endpoint());
              socket->async_wait(udp::socket::wait_read, [socket, f = std::move(f)](error_code) { f(); });
          }},
         {"slot",
          [](executor_service& s, body f) {
              asio::post(s, asio::bind_cancellation_slot(asio::cancellation_slot(), std::move(f)));
          }}},
        [](saturated& s, policy, bool, error_code thrown, int runs) {
            BOOST_CHECK(!thrown && runs == 1 && s.own_calls == 0 && !s.queued.error());
            BOOST_CHECK(s.service.stats().submitted == 2 && s.service.stats().continuations > 0);
        });
}

BOOST_AUTO_TEST_CASE(dispatch_on_a_worker_runs_inline_as_part_of_the_task) {
    for (const bool shut_down : {false, true}) {
        executor_service s({.core_threads = 1, .queue = sluice::queue::handoff()});
        auto f = s.submit([&](const std::stop_token& outer) {
            if (shut_down)
                s.shutdown();
            bool same_token = false;
            asio::dispatch(s, [&] { same_token = sluice::this_task::get_stop_token() == outer; });
            return same_token && s.get_executor().running_in_this_thread() &&
                   thrown_by([&] { asio::post(s, nothing); });
        });
        BOOST_CHECK(f.get());
    }
}

BOOST_AUTO_TEST_CASE(a_dropped_use_future_reports_broken_promise) {
    saturated s(policy::discard, false);
    auto f = asio::post(s.service, asio::use_future([] { return 1; }));
    BOOST_CHECK_EXCEPTION(f.get(), std::future_error,
                          [](const auto& e) { return e.code() == std::future_errc::broken_promise; });
}

BOOST_AUTO_TEST_CASE(a_coroutine_elsewhere_passes_through_a_full_service) {
    saturated s(policy::abort, true);
    const auto guard = asio::make_work_guard(s.service);
    const probe p;
    asio::io_context io;
    asio::co_spawn(io, hop_then(s.service, p.task()), asio::detached);
    io.poll();
    s.hold.release();
    io.run();
    BOOST_CHECK_EQUAL(p.runs(), 1);
}

BOOST_AUTO_TEST_SUITE_END()
