// Deadlines, back-pressure and draining.

#include "support/support.hpp"

#include <sluice/limiter.hpp>
#include <sluice/manual_clock.hpp>

#include <boost/asio/io_context.hpp>
#include <boost/asio/use_future.hpp>

using namespace test;
using sluice::executor_service;
using sluice::queue;

BOOST_AUTO_TEST_SUITE(overload)

BOOST_AUTO_TEST_CASE(deadlines_fire_while_every_worker_is_stuck) {
    for (const queue& q : bounded_queues(3)) {
        executor_service s({.name = "db", .core_threads = 1, .queue = q});
        const blocker hold;
        hold.occupy(s, 1, true);
        const probe p;
        auto patient = s.submit({.start_within = 1h, .timeout = std::chrono::hours::max()}, nothing);
        auto expires = s.submit({.start_within = 2ms}, p.task());
        auto times_out = s.submit({.start_within = 1h, .timeout = 1ms}, p.task());
        BOOST_CHECK_EXCEPTION(expires.get(), sluice::rejected_error, mentions("\"db\""));
        CHECK_ERRC(times_out.get(), errc::timed_out);
        BOOST_TEST(expires.error() == errc::expired);
        BOOST_CHECK(!times_out.is_cancelled());
        BOOST_CHECK(p.released());
        BOOST_TEST(s.stats().expired == 2);
        BOOST_TEST(s.stats().queued == 1);
        BOOST_CHECK(adds_up(s.stats()));
        hold.release();
        patient.get();
    }
}

BOOST_AUTO_TEST_CASE(a_late_task_never_starts) {
    executor_service s;
    const probe p;
    for (int i = 0; i < 200; ++i)
        s.submit(i % 2 ? sluice::task_options{.start_within = 0s} : sluice::task_options{.timeout = -1s}, p.task());
    s.wait_idle();
    await([&] { return s.stats().expired == 200; });
    BOOST_TEST(p.runs() == 0);
    BOOST_CHECK(adds_up(s.stats()));
}

// A time-out that passes before its task starts shows nothing, so the time is moved by hand once both have started. A
// limiter is what puts the service's tasks on a manual clock.
BOOST_AUTO_TEST_CASE(a_timeout_settles_a_future_at_once_but_async_submit_waits_for_the_body) {
    sluice::manual_clock clock;
    executor_service workers({.core_threads = 2});
    sluice::limiter s(workers, {.limit = 2}, clock);
    asio::io_context io;
    const blocker until_stopped, afterwards;
    const auto body = [first = until_stopped.task(), second = afterwards.task(true)] { first(), second(); };
    error_code heard;
    s.async_submit({.timeout = 50ms}, body,
                   asio::bind_executor(io, [&](const std::exception_ptr& e) { heard = code_of(e); }));
    const auto f = s.submit({.timeout = 50ms}, body);
    until_stopped.await_started(2);
    clock.advance(50ms);
    BOOST_TEST(f.error() == errc::timed_out);
    afterwards.await_started(2);
    BOOST_TEST(until_stopped.stopped() == 2);
    BOOST_TEST(io.poll() == 0U);
    afterwards.release();
    io.run();
    BOOST_TEST(heard == errc::timed_out);
}

BOOST_AUTO_TEST_CASE(async_post_is_first_come_first_served_and_bounded) {
    for (const queue& q : {queue::bounded(1), queue::lockfree(1), queue::priority(1), queue::handoff()}) {
        journal<int> ran;
        asio::io_context io;
        std::vector<error_code> results;
        executor_service s(
            {.core_threads = 1, .queue = q, .on_reject = sluice::reject::discard_oldest, .max_waiters = 3});
        const blocker hold;
        hold.occupy(s);
        s.try_submit(nothing);
        for (int i = 0; i < 4; ++i)
            s.async_post(ran.adding(i), asio::bind_executor(io, [&](error_code e) { results.push_back(e); }));
        io.poll();
        CHECK_ITEMS(results, errc::queue_full);
        BOOST_TEST(s.submit(nothing).error() == errc::queue_full);
        BOOST_TEST(s.stats().evicted == 0); // no overtaking
        hold.release();
        io.run();
        s.wait_idle();
        CHECK_ITEMS(ran.items(), 0, 1, 2);
        CHECK_ITEMS(results, errc::queue_full, {}, {}, {});
        BOOST_TEST(s.stats().submitted == 7);
        BOOST_CHECK(adds_up(s.stats()));
    }
}

BOOST_AUTO_TEST_CASE(waiters_are_served_by_a_cancel_or_a_resize_and_refused_at_shutdown) {
    executor_service s({.core_threads = 1, .queue = queue::bounded(1)});
    asio::io_context io;
    const blocker hold;
    hold.occupy(s);
    auto queued = s.submit(nothing);
    std::vector<error_code> results;
    for (int i = 0; i < 3; ++i)
        s.async_post(hold.task(), asio::bind_executor(io, [&](error_code e) { results.push_back(e); }));
    queued.cancel();
    BOOST_CHECK_EQUAL(io.poll(), 1U);
    s.set_max_threads(2);
    BOOST_CHECK_EQUAL(io.poll(), 1U);
    s.shutdown();
    io.run();
    CHECK_ITEMS(results, {}, {}, errc::shut_down);
}

BOOST_AUTO_TEST_CASE(a_drain_within_its_grace_is_clean) {
    executor_service s({.core_threads = 1});
    const probe p;
    for (int i = 0; i < 100; ++i)
        s.execute(p.task());
    const sluice::drain_report report = s.async_drain(1h, asio::use_future).get();
    BOOST_CHECK(report.clean);
    BOOST_TEST(report.dropped == 0);
    BOOST_CHECK(report.still_running.empty());
    BOOST_TEST(p.runs() == 100);
    BOOST_CHECK(s.is_terminated());
    BOOST_CHECK(s.async_drain(0s, asio::use_future).get().clean);
}

BOOST_AUTO_TEST_CASE(a_drain_past_its_grace_names_what_is_running) {
    for (const auto grace : {0ms, 5ms}) {
        executor_service s({.core_threads = 2});
        const blocker hold;
        hold.occupy(s);
        s.submit({.label = "report"}, [&] { s.submit({.label = "query"}, hold.task(true)).get(); });
        hold.await_started(2);
        auto queued = s.submit(nothing);
        sluice::drain_report report = s.async_drain(grace, asio::use_future).get();
        std::sort(report.still_running.begin(), report.still_running.end());
        CHECK_ITEMS(report.still_running, "", "query", "report");
        BOOST_CHECK(!report.clean);
        BOOST_TEST(report.dropped == 1);
        BOOST_TEST(queued.error() == errc::shut_down);
        BOOST_CHECK(!s.is_terminated());
    }
}

BOOST_AUTO_TEST_SUITE_END()
