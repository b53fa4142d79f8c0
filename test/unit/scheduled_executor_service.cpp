// The two schedulers that have threads of their own.

#include "support/support.hpp"

#include <sluice/scheduled_executor_service.hpp>
#include <sluice/timer.hpp>

using namespace test;
using sluice::scheduled_executor_service;
using std::chrono::steady_clock;

BOOST_AUTO_TEST_SUITE(scheduled_service)

BOOST_AUTO_TEST_CASE(an_endless_task_holds_up_no_other) {
    auto s = sluice::make_scheduled_thread_pool(2);
    const blocker hold;
    const probe p;
    s.schedule(0s, hold.task());
    s.schedule(std::chrono::hours::max(), nothing);
    s.schedule_at_fixed_rate(1ms, 1ms, p.task());
    await([&] { return p.runs() >= 5; });
    hold.await_started();
    BOOST_CHECK_EQUAL(s.stats().largest_threads, 2U);
}

BOOST_AUTO_TEST_CASE(runs_are_tasks_that_bypass_the_bound) {
    std::atomic<int> hooks{0};
    std::atomic<int> errors{0};
    scheduled_executor_service s({.core_threads = 1,
                                  .queue = sluice::queue::bounded(1),
                                  .on_error = count_into(errors),
                                  .before_task = [&](auto) { ++hooks; }});
    const blocker hold;
    hold.occupy(s);
    s.execute(nothing);
    auto once = s.schedule(0s, [] { return 1; });
    auto third_fails =
        s.schedule_with_fixed_delay(0s, 1us, [runs = 0]() mutable { ++runs == 3 ? explode() : nothing(); });
    s.schedule(1h, nothing).cancel();
    s.schedule(1h, nothing);
    BOOST_CHECK_EQUAL(s.stats().queued, 4U);
    hold.release();
    third_fails.wait();
    s.wait_idle();
    const sluice::statistics stats = s.stats();
    BOOST_TEST(once.get() == 1);
    BOOST_TEST(hooks == 6);
    BOOST_TEST(errors == 1);
    BOOST_TEST(stats.failed == 1);
    BOOST_TEST(stats.submitted == 8);
    BOOST_TEST(stats.completed == 6);
    BOOST_TEST(stats.cancelled == 1);
    BOOST_CHECK(adds_up(stats));
}

BOOST_AUTO_TEST_CASE(each_call_adds_a_worker_up_to_the_core_size) {
    auto s = sluice::make_scheduled_thread_pool(6);
    for (std::size_t calls = 1; calls <= 6; ++calls) {
        s.schedule(1h, nothing);
        BOOST_CHECK_GE(s.stats().threads, calls);
    }
    s.schedule(1h, nothing);
    BOOST_CHECK_EQUAL(s.stats().largest_threads, 6U);
}

BOOST_AUTO_TEST_CASE(runs_and_queued_tasks_keep_their_order_in_time) {
    for (const sluice::queue& q : {sluice::queue::unbounded(), sluice::queue::lockfree(100)}) {
        journal<int> order;
        scheduled_executor_service s({.core_threads = 1, .queue = q});
        const blocker hold;
        hold.occupy(s);
        for (int i = 0; i < 8; ++i) {
            if (i % 3 == 0)
                s.execute(order.adding(i));
            else
                s.schedule(0s, order.adding(i));
            await([called = steady_clock::now()] { return steady_clock::now() > called; });
        }
        hold.release();
        s.wait_idle();
        CHECK_ITEMS(order.items(), 0, 1, 2, 3, 4, 5, 6, 7);
    }
}

BOOST_AUTO_TEST_CASE(on_a_priority_queue_runs_and_tasks_take_turns) {
    journal<int> order;
    scheduled_executor_service s({.core_threads = 1, .queue = sluice::queue::priority(10)});
    const blocker hold;
    hold.occupy(s);
    for (int i = 0; i < 3; ++i) {
        s.execute(order.adding(0));
        s.schedule(0s, [&] { order.add(1), sluice::this_task::sleep_for(1ms); }); // long enough to be a whole turn
    }
    hold.release();
    s.wait_idle();
    CHECK_ITEMS(order.items(), 1, 0, 1, 0, 1, 0);
}

BOOST_AUTO_TEST_CASE(wait_idle_covers_what_is_due_before_the_timer_has_fired) {
    auto s = sluice::make_scheduled_thread_pool(1);
    for (int round = 0; round < 100; ++round) {
        const auto f = s.schedule(300us, nothing);
        while (f.time_left() > 0s)
            std::this_thread::yield();
        s.wait_idle();
        BOOST_REQUIRE(f.is_done());
    }
}

BOOST_AUTO_TEST_CASE(a_run_occupies_one_worker_of_a_hand_off) {
    scheduled_executor_service s({.core_threads = 2, .queue = sluice::queue::handoff()});
    const blocker hold;
    s.prestart_all_core_threads();
    s.schedule(0s, hold.task());
    hold.await_started();
    await([&] { return !s.try_submit(nothing).error(); }); // once the other worker has set the timer
    BOOST_CHECK_EQUAL(s.stats().largest_threads, 2U);
}

BOOST_AUTO_TEST_CASE(a_hook_that_fails_a_periodic_run_is_reported_once) {
    std::atomic<int> errors{0};
    scheduled_executor_service s({.on_error = count_into(errors), .before_task = [](auto) { explode(); }});
    BOOST_CHECK_THROW(s.schedule_at_fixed_rate(0s, 1h, nothing).get(), boom);
    s.wait_idle();
    BOOST_CHECK_EQUAL(errors, 1);
}

BOOST_AUTO_TEST_CASE(a_task_that_the_destructor_waits_for_is_refused_a_schedule) {
    sluice::future<error_code> late;
    {
        scheduled_executor_service s({});
        late = s.submit([&] {
            await([&] { return s.is_shutdown(); });
            return thrown_by([&] { s.schedule(0s, nothing); });
        });
    }
    BOOST_CHECK(late.get() == errc::shut_down);
}

BOOST_AUTO_TEST_CASE(with_no_core_thread_a_worker_stays_just_while_there_are_tasks) {
    auto s = sluice::make_scheduled_thread_pool(0);
    for (int i = 0; i < 2; ++i) {
        BOOST_CHECK_EQUAL(s.schedule(30ms, [] { return 1; }).get(), 1); // longer than the keep-alive
        await([&] { return s.stats().threads == 0; });
    }
    BOOST_CHECK_LE(s.stats().continuations, 8U); // it slept meanwhile
    auto single = sluice::make_single_thread_scheduled_executor();
    CHECK_INVALID(single.set_core_threads(2), "single-thread");
    auto threadless = sluice::make_scheduled_thread_pool(1, [](auto, auto) { return std::thread(); });
    CHECK_ERRC(threadless.schedule(0s, nothing), errc::thread_start_failed);
}

BOOST_AUTO_TEST_CASE(by_default_one_shots_outlive_shutdown_and_periodic_tasks_do_not) {
    auto s = sluice::make_scheduled_thread_pool(1);
    auto soon = s.schedule(5ms, [] { return 1; });
    auto distant = s.schedule(1h, nothing);
    auto periodic = s.schedule_at_fixed_rate(1h, 1h, nothing);
    static_cast<sluice::executor_service&>(s).shutdown();
    CHECK_ERRC(s.schedule(0s, nothing), errc::shut_down);
    BOOST_CHECK(periodic.is_cancelled());
    BOOST_TEST(soon.get() == 1);
    BOOST_CHECK(!s.await_termination(1ms));
    distant.cancel();
    BOOST_CHECK(s.await_termination());
    BOOST_CHECK(adds_up(s.stats()));
    BOOST_TEST(s.stats().rejected == 1);
}

BOOST_AUTO_TEST_CASE(the_other_shutdown_policy) {
    scheduled_executor_service s({.core_threads = 1}, {.run_delayed = false, .run_periodic = true});
    const blocker hold;
    hold.occupy(s);
    const probe p;
    auto due = s.schedule(0s, [] { return 1; });
    auto distant = s.schedule(1h, nothing);
    auto periodic = s.schedule_at_fixed_rate(0s, 1ms, p.task());
    s.shutdown();
    hold.release();
    await([&] { return p.runs() > 3; });
    BOOST_TEST(due.get() == 1);
    BOOST_CHECK(distant.is_cancelled());
    BOOST_CHECK(s.get_shutdown_policy().run_periodic);
    s.set_shutdown_policy({});
    BOOST_CHECK(s.await_termination());
    BOOST_CHECK(periodic.is_cancelled());
}

BOOST_AUTO_TEST_CASE(shutdown_now_hands_back_what_has_not_run) {
    journal<int> order;
    std::vector<sluice::task> left;
    sluice::scheduled_future<void> periodic;
    {
        auto s = sluice::make_single_thread_scheduled_executor();
        const blocker hold;
        auto running = s.schedule_at_fixed_rate(0s, 1ms, hold.task());
        hold.await_started();
        periodic = s.schedule_at_fixed_rate(2h, 1h, order.adding(2));
        s.schedule(1h, order.adding(1));
        s.execute(order.adding(0));
        left = s.shutdown_now();
        BOOST_CHECK(s.await_termination());
        BOOST_CHECK(running.is_cancelled());
        BOOST_CHECK(!periodic.is_done());
        BOOST_TEST(s.stats().drained == 3);
        BOOST_CHECK(adds_up(s.stats()));
    }
    for (sluice::task& t : left)
        t();
    CHECK_ITEMS(order.items(), 0, 1, 2);
    BOOST_CHECK(periodic.is_cancelled());
}

BOOST_AUTO_TEST_CASE(scheduling_against_cancel_and_shutdown_strands_nothing) {
    for (int round = 0; round < 500; ++round) {
        auto s = sluice::make_scheduled_thread_pool(round % 3);
        auto distant = s.schedule(1h, nothing);
        sluice::scheduled_future<void> f;
        race([&] { distant.cancel(); }, [&] { thrown_by([&] { f = s.schedule(0s, nothing); }); },
             [&] { s.shutdown(); });
        s.await_termination();
        if (f.valid()) {
            BOOST_REQUIRE(f.is_done());
            BOOST_REQUIRE_EQUAL(f.error(), error_code());
        }
        BOOST_REQUIRE(adds_up(s.stats()));
    }
}

BOOST_AUTO_TEST_CASE(the_destructor_runs_what_is_due_and_cancels_the_rest) {
    const probe due;
    sluice::scheduled_future<void> distant;
    {
        auto s = sluice::make_scheduled_thread_pool(1);
        for (int i = 0; i < 100; ++i)
            s.schedule(0s, due.task());
        distant = s.schedule(1h, nothing);
    }
    BOOST_TEST(due.runs() == 100);
    BOOST_CHECK(distant.is_cancelled());
}

BOOST_AUTO_TEST_CASE(a_waiting_task_runs_its_child_when_it_is_due_and_not_before) {
    auto s = sluice::make_single_thread_scheduled_executor();
    sluice::timer t;
    const auto due = steady_clock::now() + 10ms;
    auto on_service = s.submit([&] { return s.schedule_at(due, steady_clock::now).get(); });
    auto on_timer = t.schedule(0s, [&] { return t.schedule(due, steady_clock::now).get(); });
    BOOST_TEST(on_service.get() >= due);
    BOOST_TEST(on_timer.get() >= due);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(timer)

BOOST_AUTO_TEST_CASE(every_error_is_reported_and_ends_no_other_task) {
    std::atomic<int> errors{0};
    sluice::timer t("ticker", count_into(errors));
    t.schedule(-1s, explode).wait();
    t.schedule(0s, 1ms, explode).wait();
    auto name = t.schedule(std::chrono::system_clock::now(), own_name);
    BOOST_TEST(name.get() == "ticker");
    BOOST_TEST(errors == 2);
    CHECK_INVALID(t.schedule(0s, 0s, nothing), "period");
}

BOOST_AUTO_TEST_CASE(only_the_fixed_rate_makes_up_for_a_first_time_in_the_past) {
    sluice::timer t;
    const probe rate;
    const probe delay;
    const auto first = steady_clock::now() - 210min;
    t.schedule_at_fixed_rate(first, 1h, rate.task());
    t.schedule(first, 1h, delay.task());
    t.schedule(0s, nothing).get();
    BOOST_TEST(rate.runs() == 4);
    BOOST_TEST(delay.runs() == 1);
}

BOOST_AUTO_TEST_CASE(cancel_lets_the_run_finish_and_the_destructor_stops_it) {
    const blocker hold;
    sluice::scheduled_future<void> running;
    {
        sluice::timer t;
        running = t.schedule(0s, hold.task());
        auto waiting = t.schedule(0s, nothing);
        hold.await_started();
        t.cancel();
        t.cancel();
        CHECK_ERRC(t.schedule(0s, nothing), errc::shut_down);
        BOOST_CHECK(waiting.is_cancelled());
        BOOST_CHECK(!running.is_done());
    }
    BOOST_CHECK(running.is_done());
    BOOST_TEST(hold.stopped() == 1);
}

BOOST_AUTO_TEST_SUITE_END()
