// Shedding on a service. The rule's arithmetic is stepped through in internals.cpp.

#include "support/coroutines.hpp"

#include <sluice/scheduled_executor_service.hpp>
#include <sluice/submit.hpp>

using namespace test;
using sluice::executor_service;

BOOST_AUTO_TEST_SUITE(service_shedding)

BOOST_AUTO_TEST_CASE(stale_tasks_of_every_kind_go_while_the_workers_are_stuck) {
    for (const sluice::queue& q : bounded_queues(10)) {
        executor_service s({.name = "db", .core_threads = 1, .queue = q, .shed = sluice::shedding{1ms, 5ms}});
        const blocker hold;
        hold.occupy(s);
        const probe p;
        const suspender waiting;
        const auto offered = std::chrono::steady_clock::now();
        const auto first = s.submit(p.task());
        s.execute(p.task());
        asio::post(s, p.task());
        const auto last = s.submit(waiting.task());
        BOOST_CHECK_EXCEPTION(first.get(), sluice::rejected_error, mentions("\"db\""));
        BOOST_TEST(std::chrono::steady_clock::now() - offered >= 6ms);
        CHECK_ERRC(last.get(), errc::expired);
        await([&] { return p.released(); });
        BOOST_TEST(p.runs() == 0);
        BOOST_TEST(s.stats().expired == 4U);
        BOOST_TEST(adds_up(s.stats()));
        CHECK_ERRC(s.submit(nothing).get(), errc::expired); // it watches again after the queue has been empty
    }
}

BOOST_AUTO_TEST_CASE(a_burst_that_clears_within_the_interval_loses_nothing) {
    executor_service s({.core_threads = 1, .shed = sluice::shedding{1ns, 1h}});
    const blocker hold;
    hold.occupy(s);
    const probe p;
    for (int i = 0; i < 1000; ++i)
        s.execute(p.task());
    hold.release();
    s.join();
    BOOST_TEST(p.runs() == 1000);
}

BOOST_AUTO_TEST_CASE(continuations_and_scheduled_runs_are_never_shed) {
    sluice::scheduled_executor_service s({.core_threads = 1, .shed = sluice::shedding{1ms, 1ms}});
    const blocker hold;
    hold.occupy(s);
    const probe p;
    sluice::submit(s.io_executor(), p.task());
    s.schedule(0s, p.task());
    CHECK_ERRC(s.submit(nothing).get(), errc::expired);
    hold.release();
    s.join();
    BOOST_TEST(p.runs() == 2);
    BOOST_TEST(adds_up(s.stats()));
}

BOOST_AUTO_TEST_CASE(it_makes_room_for_a_waiter_and_goes_on_during_a_shutdown) {
    executor_service s({.core_threads = 1,
                        .queue = sluice::queue::bounded(1),
                        .on_reject = sluice::reject::block_for(1h),
                        .shed = sluice::shedding{2ms, 2ms}});
    const blocker hold;
    hold.occupy(s);
    s.execute(nothing);
    const auto admitted = s.submit(nothing);
    s.shutdown();
    CHECK_ERRC(admitted.get(), errc::expired);
    hold.release();
    s.await_termination();
    BOOST_TEST(s.stats().expired == 2U);
}

BOOST_AUTO_TEST_CASE(a_slow_destructor_does_not_hold_it_up) {
    executor_service s({.core_threads = 1, .shed = sluice::shedding{5ms, 5ms}});
    const blocker hold, destructor;
    hold.occupy(s);
    s.execute([slow = on_destruction(destructor.task(true))] {});
    destructor.await_started();
    const auto next = s.submit(nothing);
    BOOST_TEST(next.wait_for(5s));
    destructor.release();
}

BOOST_AUTO_TEST_CASE(bad_settings_name_the_field) {
    CHECK_INVALID(executor_service({.shed = sluice::shedding{0s, 1s}}), "shed.target");
    CHECK_INVALID(executor_service({.shed = sluice::shedding{1s, -1s}}), "shed.interval");
    executor_service endless({.core_threads = 1, .shed = sluice::shedding{1ms, sluice::duration::never()}});
    BOOST_TEST(endless.invoke_all(std::vector<std::function<void()>>(10, nothing)).back().error() == error_code());
}

BOOST_AUTO_TEST_SUITE_END()
