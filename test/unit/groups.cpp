// Bulk calls, task_group, completion_service and blocking_queue.

#include "support/support.hpp"

#include <sluice/blocking_queue.hpp>
#include <sluice/completion_service.hpp>
#include <sluice/task_group.hpp>

#include <list>
#include <span>

using namespace test;
using sluice::executor_service;

BOOST_AUTO_TEST_SUITE(bulk)

using int_task = std::function<int()>;

// Runs until it is asked to stop, and then says that it has returned.
int_task until_stopped(const blocker& hold, std::atomic<bool>& returned) {
    return [&] { return hold.task()(), returned = true, -1; };
}

BOOST_AUTO_TEST_CASE(invoke_all_returns_settled_futures_in_order) {
    executor_service s;
    const std::list<int_task> tasks = {[] { return 0; }, []() -> int { explode(); }, [] { return 2; }};
    auto all = s.invoke_all(tasks);
    BOOST_TEST(all.size() == 3);
    BOOST_CHECK(all[1].is_done());
    BOOST_TEST(all[0].get() == 0);
    BOOST_TEST(all[2].get() == 2);
    BOOST_CHECK_THROW(all[1].get(), boom);
    BOOST_CHECK(s.invoke_all(std::vector<int_task>()).empty());

    const auto none = s.invoke_all(tasks, 0s);
    BOOST_TEST(none.size() == 3);
    BOOST_CHECK(none[0].is_cancelled());
    BOOST_CHECK(none[2].is_cancelled());
    BOOST_TEST(s.stats().submitted == 3);
    CHECK_INVALID(s.invoke_all(std::vector<int_task>{tasks.front(), nullptr}), "empty");
    BOOST_CHECK_EQUAL(s.stats().submitted, 3U);
}

BOOST_AUTO_TEST_CASE(an_lvalue_range_is_left_whole_and_an_rvalue_consumed) {
    executor_service s;
    const auto make = [](int n) { return [p = std::make_unique<int>(n)] { return p ? *p : -1; }; };
    std::vector<decltype(make(0))> tasks;
    tasks.push_back(make(4));
    BOOST_TEST(s.invoke_all(tasks)[0].get() == 4);
    BOOST_TEST(s.invoke_any(std::span(tasks)) == 4);
    BOOST_TEST(tasks[0]() == 4);
    const auto* first = tasks.data();
    const int result = s.invoke_any(std::move(tasks));
    BOOST_TEST(result == 4);
    BOOST_TEST((*first)() == -1);
}

BOOST_AUTO_TEST_CASE(a_time_limit_cancels_and_still_waits_for_started_bodies) {
    executor_service s({.core_threads = 1});
    const blocker hold;
    std::atomic<bool> returned{false};
    const std::vector<int_task> tasks(2, until_stopped(hold, returned));
    const auto all = s.invoke_all(tasks, 20ms);
    BOOST_CHECK(all[0].is_cancelled());
    BOOST_CHECK(all[1].is_cancelled());
    BOOST_TEST(hold.started() == hold.stopped());
    CHECK_ERRC(s.invoke_any(tasks, 20ms), errc::timed_out);
    CHECK_ERRC(s.invoke_any(tasks, 0s), errc::timed_out);
    BOOST_TEST(hold.started() == hold.stopped());
    BOOST_TEST(returned == (hold.started() > 0));
}

BOOST_AUTO_TEST_CASE(a_time_limit_and_a_stop_request_reach_a_caller_inside_the_rejection_handler) {
    for (const sluice::rejection_handler& handler : {sluice::rejection_handler(sluice::reject::caller_runs),
                                                     sluice::rejection_handler(sluice::reject::block_for(1h))}) {
        executor_service s({.core_threads = 1, .queue = sluice::queue::bounded(1), .on_reject = handler});
        const blocker busy;
        busy.occupy(s);
        const blocker hold;
        std::atomic<bool> returned{false};
        const std::vector<int_task> tasks(3, until_stopped(hold, returned));
        for (const auto& f : s.invoke_all(tasks, 10ms))
            BOOST_CHECK(f.is_cancelled());
        CHECK_ERRC(s.invoke_any(tasks, 10ms), errc::timed_out);

        executor_service outer;
        error_code thrown;
        auto caller = outer.submit([&] { thrown = thrown_by([&] { s.invoke_all(tasks); }); });
        await([&] { return s.stats().queued == 1; });
        caller.cancel_and_wait();
        BOOST_TEST(thrown == errc::cancelled);
        BOOST_TEST(hold.started() == hold.stopped());
        BOOST_TEST(s.stats().queued == 0);
    }
}

BOOST_AUTO_TEST_CASE(a_refusal_midway_cancels_the_others) {
    executor_service s({.core_threads = 1, .queue = sluice::queue::bounded(1)});
    const blocker hold;
    std::atomic<bool> returned{false};
    CHECK_ERRC(s.invoke_all(std::vector<int_task>(4, until_stopped(hold, returned))), errc::queue_full);
    BOOST_TEST(hold.started() == hold.stopped());
    BOOST_TEST(s.stats().queued == 0);
}

BOOST_AUTO_TEST_CASE(invoke_any_takes_the_first_success_or_the_last_failure) {
    executor_service s({.core_threads = 3});
    const blocker hold;
    std::atomic<bool> returned{false};
    const int_task fails = []() -> int { explode(); };
    BOOST_CHECK_EQUAL(s.invoke_any(std::vector<int_task>{fails, until_stopped(hold, returned),
                                                         [&] { return hold.await_started(), 7; }}),
                      7);
    BOOST_CHECK(returned);

    executor_service serial({.core_threads = 1});
    BOOST_CHECK_THROW(serial.invoke_any(std::vector<int_task>{[]() -> int { throw 1; }, fails}), boom);
    CHECK_INVALID(s.invoke_any(std::vector<int_task>()), "invoke_any");
}

BOOST_AUTO_TEST_CASE(bulk_calls_from_the_only_worker_do_not_deadlock) {
    executor_service s({.core_threads = 1});
    const std::vector<int_task> tasks = {[]() -> int { explode(); }, [] { return 5; }};
    BOOST_CHECK_EQUAL(s.submit([&] { return s.invoke_all(tasks)[1].get() + s.invoke_any(tasks); }).get(), 10);
}

BOOST_AUTO_TEST_CASE(invoke_any_leaves_the_work_to_a_free_worker) {
    executor_service s({.core_threads = 2});
    s.prestart_all_core_threads();
    s.wait_idle();
    const auto where = [] { return std::this_thread::get_id(); };
    for (int i = 0; i < 50; ++i, s.wait_idle())
        BOOST_REQUIRE(s.submit([&] { return s.invoke_any(std::vector{where}) != where(); }).get());
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(groups)

BOOST_AUTO_TEST_CASE(a_group_waits_for_its_own_tasks_only_and_is_reusable) {
    executor_service s({.core_threads = 2});
    const blocker stranger;
    stranger.occupy(s);
    sluice::task_group g(s);
    const probe p;
    for (int round = 1; round <= 50; ++round) {
        g.run([&] { g.run(p.task()); });
        g.wait();
        BOOST_TEST_REQUIRE(p.runs() == round);
        BOOST_REQUIRE(p.released());
    }
}

BOOST_AUTO_TEST_CASE(a_group_may_be_owned_by_the_tasks_that_it_cancels) {
    executor_service s({.core_threads = 1});
    const blocker hold;
    hold.occupy(s);
    auto g = std::make_shared<sluice::task_group>(s);
    const std::weak_ptr<sluice::task_group> watch = g;
    g->run([g] { explode(); });
    g->run([g] {});
    g.reset();
    hold.release();
    s.wait_idle();
    BOOST_CHECK(watch.expired());
    BOOST_TEST(s.stats().cancelled == 1);
}

BOOST_AUTO_TEST_CASE(the_first_exception_cancels_the_rest) {
    executor_service s({.core_threads = 2});
    sluice::task_group g(s);
    const blocker hold;
    const probe p;
    event go;
    g.run(hold.task());
    g.run([&] { go.wait(), explode(); });
    g.run(p.task());
    hold.await_started();
    go.set();
    BOOST_CHECK_THROW(g.wait(), boom);
    BOOST_TEST(hold.stopped() == 1);
    BOOST_TEST(p.runs() == 0);
    g.run(p.task());
    g.wait();
    BOOST_CHECK_EQUAL(p.runs(), 1);
}

BOOST_AUTO_TEST_CASE(cancel_and_the_destructor_stop_and_wait) {
    executor_service s({.core_threads = 1});
    const blocker hold;
    const probe p;
    {
        sluice::task_group g(s);
        g.run(hold.task());
        hold.await_started();
        g.run(p.task());
        g.cancel();
        g.run(p.task());
        g.wait();
        g.run(hold.task());
        hold.await_started(2);
    }
    BOOST_TEST(hold.stopped() == 2);
    BOOST_TEST(p.runs() == 0);
    BOOST_CHECK(p.released());
}

BOOST_AUTO_TEST_CASE(nested_groups_run_on_one_thread_but_a_member_cannot_wait) {
    executor_service s({.core_threads = 1});
    sluice::task_group outer(s);
    const probe p;
    outer.run([&] {
        sluice::task_group inner(s);
        inner.run([&] { inner.run(p.task()); });
        inner.wait();
        outer.wait();
    });
    CHECK_ERRC(outer.wait(), errc::would_deadlock);
    BOOST_CHECK_EQUAL(p.runs(), 1);
}

BOOST_AUTO_TEST_CASE(a_completion_service_yields_in_the_order_of_settling) {
    executor_service s({.core_threads = 2});
    sluice::completion_service<int> c(s);
    const blocker first;
    const blocker second;
    const auto slow = c.submit([wait = first.task()] { return wait(), 1; });
    const auto quick = c.submit({.label = "quick"}, [wait = second.task()] { return wait(), 2; });
    const auto queued = c.submit([] { return 3; });
    BOOST_CHECK(!c.poll());
    BOOST_CHECK(!c.poll(1ms));
    queued.cancel();
    BOOST_CHECK(c.poll() == queued);
    second.release();
    BOOST_CHECK(c.take() == quick);
    BOOST_TEST(quick.get() == 2);
    first.release();
    BOOST_CHECK(c.poll(1h) == slow);
    BOOST_CHECK(!c.poll());

    executor_service one({.core_threads = 1});
    sluice::completion_service<int> inner(one);
    BOOST_CHECK_EQUAL(one.submit([&] { return inner.submit([] { return 4; }), inner.take().get(); }).get(), 4);
    inner.submit([] { return 5; }); // never taken
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(blocking_queue)

BOOST_AUTO_TEST_CASE(a_bounded_queue_keeps_order_and_a_refused_item) {
    sluice::blocking_queue<std::unique_ptr<int>> q(2);
    q.put(std::make_unique<int>(1));
    BOOST_CHECK(q.offer(std::make_unique<int>(2)));
    BOOST_TEST(q.size() == 2);
    BOOST_TEST(q.remaining_capacity() == 0);
    auto third = std::make_unique<int>(3);
    auto& same = third;
    BOOST_CHECK(!q.offer(std::move(third), 1ms));
    BOOST_CHECK(same);
    BOOST_CHECK_EQUAL(*q.take(), 1);
    q.put(std::move(same));
    std::vector<std::unique_ptr<int>> out;
    BOOST_TEST(q.drain_to(out, 1) == 1);
    BOOST_TEST(q.drain_to(out) == 1);
    BOOST_TEST(*out[0] == 2);
    BOOST_TEST(*out[1] == 3);
    BOOST_CHECK(!q.poll());
    BOOST_CHECK(!q.poll(1ms));
    BOOST_CHECK_EQUAL(sluice::blocking_queue<int>().remaining_capacity(), SIZE_MAX);
    CHECK_INVALID(sluice::blocking_queue<int>(-1), "capacity");
}

BOOST_AUTO_TEST_CASE(a_hand_off_needs_the_other_side_to_be_waiting) {
    sluice::blocking_queue<int> q(0);
    BOOST_CHECK(!q.offer(1));
    BOOST_CHECK(!q.poll());
    BOOST_TEST(q.size() == 0);
    BOOST_TEST(q.remaining_capacity() == 0);
    int taken = 0;
    race([&] { taken = q.take(); }, [&] { await([&] { return q.offer(1); }); });
    std::optional<int> polled;
    race([&] { q.put(2); }, [&] { await([&] { return (polled = q.poll()).has_value(); }); });
    std::vector<int> drained;
    race([&] { q.put(3); }, [&] { await([&] { return q.drain_to(drained) > 0; }); });
    BOOST_TEST(taken == 1);
    BOOST_TEST(polled.value() == 2);
    BOOST_TEST(drained == std::vector{3});
}

BOOST_AUTO_TEST_CASE(many_producers_and_consumers_lose_nothing) {
    for (const int capacity : {0, 1, 100}) {
        sluice::blocking_queue<int> q(capacity);
        std::atomic<int> sum{0};
        std::atomic<int> producing{2};
        const auto produce = [&] {
            for (int i = 1; i <= 1000; ++i)
                q.put(i);
            if (--producing == 0)
                q.close();
        };
        const auto consume = [&] {
            while (const auto item = q.poll(std::chrono::hours::max()))
                sum += *item;
        };
        race(produce, produce, consume, consume, [&] {
            while (!q.is_closed())
                sum += q.poll(10us).value_or(0);
        });
        BOOST_CHECK_EQUAL(sum, 2 * 500'500);
    }
}

BOOST_AUTO_TEST_CASE(close_and_stop_requests_wake_waiters) {
    sluice::blocking_queue<int> q(1);
    executor_service s;
    event started;
    error_code stopped;
    auto taker = s.submit([&] { started.set(), stopped = thrown_by([&] { q.take(); }); });
    started.wait();
    taker.cancel_and_wait();
    q.put(1);
    auto putter = s.submit([&] { q.put(2); });
    q.close();
    CHECK_ERRC(putter.get(), errc::shut_down);
    BOOST_TEST(stopped == errc::cancelled);
    BOOST_TEST(q.take() == 1);
    BOOST_CHECK(!q.offer(3));
    CHECK_ERRC(q.take(), errc::shut_down);
}

BOOST_AUTO_TEST_SUITE_END()
