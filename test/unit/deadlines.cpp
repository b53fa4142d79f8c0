// Deadlines belong to the task: they hold wherever it goes, and nothing else delays them.

#include "support/support.hpp"

#include <sluice/task_group.hpp>

using namespace test;
using sluice::executor_service;

BOOST_AUTO_TEST_SUITE(task_deadlines)

// Returns when every deadline of at most `d` that has been set so far has passed.
void outlast(std::chrono::nanoseconds d) {
    await([end = std::chrono::steady_clock::now() + d] { return std::chrono::steady_clock::now() > end; });
}

BOOST_AUTO_TEST_CASE(they_follow_a_task_that_a_handler_passes_on) {
    executor_service spare({.core_threads = 1});
    executor_service s({.on_reject = [&](sluice::task t, error_code) { spare.execute(std::move(t)); }});
    s.shutdown();
    CHECK_ERRC(s.submit({.timeout = 20ms}, run_until_stopped).get(), errc::timed_out);
    spare.wait_idle();

    const blocker hold;
    hold.occupy(spare);
    const probe p;
    CHECK_ERRC(s.submit({.start_within = 5ms}, p.task()).get(), errc::expired);
    BOOST_TEST(p.runs() == 0);
    BOOST_TEST(spare.stats().queued == 0U);
    BOOST_TEST(adds_up(spare.stats()));
    BOOST_TEST(adds_up(s.stats()));
}

BOOST_AUTO_TEST_CASE(they_outlive_the_service_that_handed_the_task_back) {
    executor_service spare({.core_threads = 1});
    sluice::future<void> f;
    {
        executor_service s({.core_threads = 1});
        const blocker hold;
        hold.occupy(s);
        f = s.submit({.timeout = 30ms}, run_until_stopped);
        for (sluice::task& t : s.shutdown_now())
            spare.execute(std::move(t));
    }
    CHECK_ERRC(f.get(), errc::timed_out);
    spare.wait_idle();
    BOOST_TEST(adds_up(spare.stats()));
}

BOOST_AUTO_TEST_CASE(a_second_service_cannot_lengthen_them) {
    executor_service spare({.core_threads = 1});
    executor_service s(
        {.on_reject = [&](sluice::task t, error_code) { spare.execute({.timeout = 1h}, std::move(t)); }});
    s.shutdown();
    CHECK_ERRC(s.submit({.timeout = 10ms}, run_until_stopped).get(), errc::timed_out);
}

BOOST_AUTO_TEST_CASE(they_hold_when_a_task_is_run_by_hand) {
    sluice::task kept;
    executor_service s({.on_reject = [&](sluice::task t, error_code) { kept = std::move(t); }});
    s.shutdown();
    const auto run_kept = [&] { kept ? kept() : void(); }; // one that was overdue already met no handler

    const auto stopped = s.submit({.timeout = 10ms}, run_until_stopped);
    run_kept();
    BOOST_TEST(stopped.error() == errc::timed_out);

    const probe p;
    const auto late = s.submit({.start_within = 5ms}, p.task());
    outlast(5ms);
    run_kept();
    BOOST_TEST(late.error() == errc::expired);
    BOOST_TEST(p.runs() == 0);
}

BOOST_AUTO_TEST_CASE(they_hold_under_caller_runs) {
    executor_service s(
        {.core_threads = 1, .queue = sluice::queue::handoff(), .on_reject = sluice::reject::caller_runs});
    const blocker hold;
    hold.occupy(s);
    const probe p;
    BOOST_TEST(s.submit({.start_within = 0s}, p.task()).error() == errc::expired);
    BOOST_TEST(p.runs() == 0);
    BOOST_TEST(s.stats().caller_ran == 0U);
    BOOST_TEST(s.stats().expired == 1U);
    BOOST_TEST(s.submit({.timeout = 10ms}, run_until_stopped).error() == errc::timed_out);
    BOOST_TEST(adds_up(s.stats()));
}

BOOST_AUTO_TEST_CASE(caller_ran_counts_only_tasks_that_ran) {
    executor_service s(
        {.core_threads = 1, .queue = sluice::queue::handoff(), .on_reject = sluice::reject::caller_runs});
    const blocker hold;
    hold.occupy(s);
    const probe p;
    const auto submit_many = [&] {
        for (int i = 0; i < 1000; ++i) // from overdue to ample, so that some pass on the way to the handler
            s.submit({.start_within = i * i * 1ns}, p.task());
    };
    race(submit_many, submit_many);
    const sluice::statistics stats = s.stats();
    BOOST_TEST(stats.caller_ran == static_cast<std::uint64_t>(p.runs()));
    BOOST_TEST(stats.caller_ran + stats.expired == 2000U);
    BOOST_TEST(adds_up(stats));
}

BOOST_AUTO_TEST_CASE(they_hold_while_the_submitter_waits_for_room) {
    executor_service s(
        {.core_threads = 1, .queue = sluice::queue::handoff(), .on_reject = sluice::reject::block_for(1h)});
    const blocker hold;
    hold.occupy(s);
    const probe p;
    CHECK_ERRC(s.submit({.start_within = 5ms}, p.task()).get(), errc::expired);
    BOOST_TEST(p.runs() == 0);
    BOOST_TEST(s.stats().expired == 1U);
    BOOST_TEST(adds_up(s.stats()));
}

BOOST_AUTO_TEST_CASE(they_hold_when_a_waiter_would_run_the_task) {
    std::atomic<int> hooks{0};
    executor_service s({.core_threads = 1, .before_task = [&](std::string_view) { ++hooks; }});
    const probe p;
    auto parent = s.submit([&] {
        const auto late = s.submit({.start_within = 1ms}, p.task());
        outlast(1ms);
        return thrown_by([&] { late.get(); });
    });
    BOOST_TEST(parent.get() == errc::expired);
    BOOST_TEST(p.runs() == 0);
    BOOST_TEST(hooks == 1);
    CHECK_ERRC(s.submit([&] { s.submit({.timeout = 5ms}, run_until_stopped).get(); }).get(), errc::timed_out);
}

BOOST_AUTO_TEST_CASE(they_hold_for_tasks_with_no_future) {
    executor_service s({.core_threads = 1});
    s.execute({.timeout = 5ms}, run_until_stopped);
    s.wait_idle();
    BOOST_TEST(s.stats().timed_out + s.stats().expired == 1U);

    const blocker hold;
    hold.occupy(s);
    const probe p;
    s.execute({.start_within = 1ms}, p.task());
    await([&] { return p.released(); });
    sluice::task_group group(s);
    group.run({.start_within = 1ms}, p.task());
    CHECK_ERRC(group.wait(), errc::expired);
    BOOST_TEST(p.runs() == 0);
    BOOST_TEST(adds_up(s.stats()));
}

BOOST_AUTO_TEST_CASE(slow_destructors_delay_no_other_deadline) {
    executor_service s({.core_threads = 1});
    const blocker hold, destructors;
    hold.occupy(s);
    // One that is overdue within the call is destroyed there, so the calls have threads of their own.
    std::vector<std::jthread> submitters;
    for (int i = 1; i <= 3; ++i) {
        submitters.emplace_back(
            [&] { s.submit({.start_within = 5ms}, [slow = on_destruction(destructors.task(true))] {}); });
        destructors.await_started(i);
    }
    CHECK_ERRC(s.submit({.start_within = 5ms}, nothing).get(), errc::expired);
    destructors.release();
}

BOOST_AUTO_TEST_CASE(a_slow_hook_delays_no_deadline) {
    const blocker hook;
    executor_service s(
        {.core_threads = 1, .slow_task_after = 1ms, .on_slow_task = [&](std::string_view) { hook.task(true)(); }});
    const blocker hold;
    hold.occupy(s);
    hook.await_started();
    CHECK_ERRC(s.submit({.start_within = 5ms}, nothing).get(), errc::expired);
    hook.release();
}

BOOST_AUTO_TEST_CASE(a_shortage_of_threads_evicts_nobody) {
    thread_supply threads;
    executor_service s({.core_threads = 1,
                        .queue = sluice::queue::bounded(100),
                        .on_reject = sluice::reject::discard_oldest,
                        .thread_factory = threads.factory()});
    const blocker hold;
    hold.occupy(s);
    const auto innocent = s.submit(nothing);
    threads.is_exhausted = true;
    const auto timed = s.submit({.timeout = 5ms}, run_until_stopped);
    hold.release();
    BOOST_CHECK_NO_THROW(innocent.get());
    CHECK_ERRC(timed.get(), errc::timed_out);
    BOOST_TEST(s.stats().evicted == 0U);
}

BOOST_AUTO_TEST_SUITE_END()
