#include "support/coroutines.hpp"
#include "support/support.hpp"

#include <sluice/async_drain.hpp>
#include <sluice/io_pool.hpp>
#include <sluice/limiter.hpp>
#include <sluice/submit.hpp>

#include <boost/asio/strand.hpp>

using namespace test;

BOOST_AUTO_TEST_SUITE(scheduler_drain)

// A scheduler whose tasks use a limiter.
struct nightly_work {
    void drain(sluice::duration grace) {
        sluice::async_drain(
            grace, std::tie(chores, db),
            asio::bind_executor(io, [this](std::vector<sluice::drain_report> r) { reports = std::move(r); }));
    }

    void poll() {
        io.restart();
        io.poll();
    }

    std::vector<sluice::drain_report> reports;
    asio::io_context io;
    sluice::limiter db{io};
    sluice::scheduler chores{io};
};

BOOST_FIXTURE_TEST_CASE(a_run_under_way_finishes_and_can_still_use_the_limiter_behind_it, nightly_work) {
    sluice::promise<void> go_on;
    int rows = 0;
    const auto series = chores.schedule_at_fixed_rate(0s, 1ns, [&]() -> asio::awaitable<void> {
        co_await go_on.get_future().async_get();
        rows += co_await db.async_submit([] { return 1; });
    });
    poll();
    drain(1h);
    poll();
    BOOST_TEST(!db.is_shutdown());
    CHECK_ERRC(chores.schedule(0s, nothing), errc::shut_down);
    go_on.set_value();
    io.restart();
    io.run();
    BOOST_TEST(rows == 1);
    BOOST_TEST(series.is_cancelled());
    BOOST_REQUIRE_EQUAL(reports.size(), 2U);
    BOOST_TEST((reports[0].clean && reports[1].clean));
    BOOST_TEST(reports[0].dropped == 0U);
}

BOOST_FIXTURE_TEST_CASE(what_is_due_runs_once_and_later_one_shots_are_counted_as_dropped, nightly_work) {
    auto due = chores.schedule(0s, [] { return 1; });
    const auto later = chores.schedule(1h, nothing);
    const auto nightly = chores.schedule(sluice::cron("@daily"), nothing);
    int runs = 0;
    chores.schedule_at_fixed_rate(0s, 1ns, [&] { ++runs; });
    drain(24h);
    io.run();
    BOOST_TEST(runs == 1);
    BOOST_TEST(due.get() == 1);
    BOOST_TEST((later.is_cancelled() && nightly.is_cancelled()));
    BOOST_REQUIRE_EQUAL(reports.size(), 2U);
    BOOST_TEST(reports[0].clean);
    BOOST_TEST(reports[0].dropped == 1U);
}

BOOST_FIXTURE_TEST_CASE(a_run_that_outlasts_the_grace_is_reported_and_asked_to_stop, nightly_work) {
    auto stuck = chores.schedule(0s, [] { return suspend_for(); });
    poll();
    const auto unstarted = chores.schedule(0s, nothing);
    drain(0s);
    io.restart();
    io.run();
    CHECK_ERRC(stuck.get(), errc::cancelled);
    BOOST_TEST(unstarted.is_cancelled());
    BOOST_REQUIRE_EQUAL(reports.size(), 2U);
    BOOST_TEST(!reports[0].clean);
    BOOST_TEST(reports[0].dropped == 1U);
    BOOST_TEST(reports[0].still_running.size() == 1U);
}

BOOST_FIXTURE_TEST_CASE(with_no_grace_one_that_only_waits_is_clean_and_can_be_drained_again, nightly_work) {
    chores.schedule(sluice::cron("@daily"), nothing);
    for (int i = 0; i < 2; ++i) {
        reports.clear();
        drain(0s);
        poll();
        BOOST_REQUIRE_EQUAL(reports.size(), 2U);
        BOOST_TEST(reports[0].clean);
    }
}

BOOST_AUTO_TEST_CASE(a_task_may_start_the_drain_and_is_left_to_finish) {
    sluice::manual_clock clock;
    sluice::scheduler chores(clock);
    std::future<std::vector<sluice::drain_report>> reports;
    auto run = chores.schedule(1s, [&](const std::stop_token& stop) {
        reports = sluice::async_drain(1h, std::tie(chores), asio::use_future);
        clock.advance(30min);
        return stop.stop_requested();
    });
    clock.advance(1s);
    BOOST_TEST(!run.get());
    BOOST_TEST(reports.get().at(0).clean);
}

BOOST_AUTO_TEST_CASE(the_scheduler_may_be_destroyed_during_its_drain) {
    asio::io_context io;
    auto chores = std::make_unique<sluice::scheduler>(io);
    chores->schedule(0s, [] { return suspend_for(); });
    io.poll();
    auto reports = sluice::async_drain(sluice::duration::never(), std::tie(*chores), asio::use_future);
    chores.reset();
    io.run();
    BOOST_TEST(reports.get().size() == 1U);
}

BOOST_AUTO_TEST_CASE(no_run_is_under_way_or_follows_once_it_is_clean) {
    sluice::thread_pool pool(2);
    for (int round = 0; round < 200; ++round) {
        int runs = 0; // not atomic, so that ThreadSanitizer sees a run that the drain has not waited for
        sluice::scheduler chores(pool);
        chores.schedule_at_fixed_rate(0s, 1ns, [&] { ++runs; });
        BOOST_REQUIRE(sluice::async_drain(1h, std::tie(chores), asio::use_future).get().at(0).clean);
        const int runs_by_then = runs;
        pool.wait_idle();
        BOOST_TEST(runs == runs_by_then);
        BOOST_TEST(chores.stats().completed == static_cast<std::uint64_t>(runs));
    }
}

BOOST_AUTO_TEST_CASE(a_wait_for_a_coroutine_on_its_only_thread_throws) {
    const auto check = [](const asio::any_io_executor& executor) {
        sluice::scheduler chores(executor);
        sluice::promise<void> begun;
        sluice::future<void> has_begun = begun.get_future();
        auto run = chores.schedule(0s, [&] {
            begun.set_value();
            return suspend_for();
        });
        has_begun.get();
        auto unstarted = chores.schedule(1h, [] { return suspend_for(); });
        const auto wait_in_each_way = [&] {
            return std::vector{thrown_by([&] { unstarted.get(); }), thrown_by([&] { run.get(); }),
                               thrown_by([&] { run.cancel_and_wait(); }), thrown_by([&] { chores.cancel_and_wait(); })};
        };
        BOOST_CHECK(sluice::submit(executor, wait_in_each_way).get() ==
                    std::vector<error_code>(4, errc::would_deadlock));
        chores.cancel_and_wait();
        BOOST_TEST(chores.stats().active == 0U);
    };
    sluice::io_pool loops({.loops = 2});
    const auto guard = asio::make_work_guard(loops[0]);
    loops.start();
    check(loops[0].get_executor());
    sluice::thread_pool one(1), two(2);
    check(one.get_executor());
    check(asio::make_strand(two));
}

BOOST_AUTO_TEST_SUITE_END()
