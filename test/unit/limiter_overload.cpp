// What a limiter does when it has more than it can take: keys, the rate, shedding, time-outs and what they may cost.

#include "support/coroutines.hpp"
#include "support/polled_loop.hpp"

#include <sluice/sluice.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/detached.hpp>

#include <random>

using namespace test;
using sluice::limiter;

BOOST_FIXTURE_TEST_SUITE(limiter_overload, polled_loop)

BOOST_AUTO_TEST_CASE(an_empty_key_is_a_key_and_no_key_is_none) {
    limiter l(io, {.limit = 64, .limit_per_key = 4, .queue_per_key = 16});
    const std::string missing_header;
    for (int i = 0; i < 30; ++i) {
        l.try_submit({.key = missing_header}, nothing);
        l.async_submit({.key = ""}, nothing, asio::detached);
        l.try_submit({.key = std::nullopt}, nothing);
    }
    BOOST_TEST(l.stats().rejected == 40U);
    BOOST_TEST(!l.try_acquire({.key = std::string_view()}));
    CHECK_ERRC(l.execute({.key = ""}, nothing), errc::key_full);
    BOOST_TEST(!!l.try_acquire());
    poll();
    BOOST_TEST(l.stats().completed == 51U);

    BOOST_CHECK_NO_THROW(sluice::executor_service().submit({.key = ""}, nothing).get());
    BOOST_TEST(!!limiter(io, {.queue = sluice::queue::handoff()}).try_acquire({.key = ""}));
}

BOOST_AUTO_TEST_CASE(the_rate_is_reached_although_every_timer_is_late) {
    for (const int limit : {1, 1000}) {
        limiter l(io, {.limit = limit, .rate = sluice::rate{10'000}}, clock);
        const probe work;
        for (int i = 0; i < 3000; ++i)
            l.execute(work.task());
        poll();
        for (int ms = 0; ms < 200; ++ms)
            clock.stall(1ms), poll();
        BOOST_TEST(work.runs() == 2001);
        clock.stall(1s);
        poll();
        BOOST_TEST(work.runs() == 2001 + 1 + 200); // 20 ms of the second are made up
    }
}

BOOST_AUTO_TEST_CASE(so_it_is_for_one_caller_that_acquires_in_a_loop) {
    limiter l(io, {.rate = sluice::rate{5000}}, clock);
    int starts = 0;
    std::function<void(error_code, sluice::permit)> again = [&](error_code error, sluice::permit) {
        if (!error)
            ++starts, l.async_acquire(again);
    };
    l.async_acquire(again);
    poll();
    for (int ms = 0; ms < 200; ++ms)
        clock.stall(1ms), poll();
    BOOST_TEST(starts == 1001);
    l.shutdown_now();
    poll();
}

BOOST_AUTO_TEST_CASE(nothing_is_made_up_for_a_time_when_no_task_waited_for_the_rate) {
    limiter l(io, {.rate = sluice::rate{1000}}, clock);
    const probe work;
    const auto offer_ten = [&] {
        for (int i = 0; i < 10; ++i)
            l.execute(work.task());
        poll();
    };
    sluice::permit held = l.try_acquire();
    offer_ten();
    clock.stall(1s); // they wait for a place
    held.release();
    poll();
    BOOST_TEST(work.runs() == 1);
    clock.stall(1s);
    poll();
    BOOST_TEST(work.runs() == 10);
    clock.stall(1s); // nobody waits
    offer_ten();
    BOOST_TEST(work.runs() == 11);
}

constexpr sluice::shedding usual{5ms, 100ms};

BOOST_AUTO_TEST_CASE(no_task_is_shed_for_the_backlog_of_another_key) {
    limiter l(io, {.limit = 64, .limit_per_key = 1, .shed = usual}, clock);
    const sluice::permit greedy = l.try_acquire({.key = "greedy"});
    sluice::permit modest = l.try_acquire({.key = "modest"});
    sluice::future<void> second;
    for (int ms = 0; ms < 300; ++ms) {
        l.execute({.key = "greedy"}, nothing);
        if (ms == 197)
            second = l.submit({.key = "modest"}, nothing);
        advance(1ms);
    }
    BOOST_TEST(l.stats().queued <= 7U);
    modest.release();
    poll();
    BOOST_CHECK_NO_THROW(second.get());
}

BOOST_AUTO_TEST_CASE(nor_for_that_of_a_lower_priority) {
    limiter l(io, {.queue = sluice::queue::priority(1000), .shed = usual}, clock);
    sluice::permit held = l.try_acquire();
    sluice::future<void> urgent;
    for (int ms = 0; ms < 300; ++ms) {
        l.execute(nothing);
        if (ms == 250)
            urgent = l.submit({.priority = 1}, nothing);
        advance(1ms);
    }
    BOOST_TEST(l.stats().queued <= 7U);
    held.release();
    poll();
    BOOST_CHECK_NO_THROW(urgent.get());
}

BOOST_AUTO_TEST_CASE(nor_while_the_thread_that_was_started_for_it_is_slow) {
    const blocker slow_start;
    sluice::executor_service s(
        {.core_threads = 1, .on_thread_start = slow_start.task(), .shed = sluice::shedding{1ms, 1ms}});
    const auto first = s.submit(nothing);
    slow_start.await_started();
    CHECK_ERRC(s.submit(nothing).get(), errc::expired);
    slow_start.release();
    BOOST_CHECK_NO_THROW(first.get());
}

BOOST_AUTO_TEST_CASE(a_crowd_of_keys_with_one_task_each_is_shed_too) {
    limiter l(io, {.shed = usual}, clock);
    sluice::permit held;
    std::chrono::nanoseconds longest{};
    int served = 0;
    for (int step = 0; step < 2000; ++step) {
        if (step % 4 == 0)
            held.release();
        const std::string key = std::to_string(step);
        l.async_acquire({.key = key}, [&, arrival = clock.now()](error_code, sluice::permit p) {
            if (!p)
                return;
            held = std::move(p);
            if (++served > 200)
                longest = std::max(longest, clock.now() - arrival);
        });
        poll();
        clock.advance(250us);
    }
    BOOST_TEST(served == 500);
    BOOST_TEST((longest <= 100ms));
    l.shutdown_now();
    poll();
}

// Tasks with only a timeout arrive each millisecond, at a limiter with 10 places.
struct backend {
    // Returns how many finished, as a share of those that could have.
    double goodput(std::chrono::milliseconds mean, bool varies) {
        finished = 0;
        const coroutine<> call = [this, mean, varies]() -> asio::awaitable<void> {
            const std::chrono::nanoseconds takes =
                varies ? std::chrono::nanoseconds(mean) * static_cast<int>(500 + random() % 1000) / 1000 : mean;
            const auto reply = time.schedule(takes, nothing);
            co_await reply.async_wait();
            ++finished;
        };
        for (int ms = 0; ms < 3000; ++ms) {
            l.execute({.timeout = 200ms}, call);
            loop.poll();
            loop.advance(1ms);
        }
        return finished / (3000.0 * 10 / static_cast<double>(mean.count()));
    }

    ~backend() { loop.advance(1s), loop.advance(1s); }

    polled_loop& loop;
    sluice::scheduler time{loop.clock};
    limiter l{loop.io, {.limit = 10}, loop.clock};
    std::minstd_rand random{1};
    int finished = 0;
};

BOOST_AUTO_TEST_CASE(time_outs_do_not_collapse_under_overload) {
    backend b{*this};
    BOOST_TEST(b.goodput(20ms, true) > 0.9);
    BOOST_TEST(b.goodput(80ms, false) > 0.85); // the work has become slower than any that has been seen
    BOOST_TEST(b.goodput(20ms, false) > 0.9);

    for (int i = 0; i < 100; ++i)
        advance(10ms);
    b.l.set_limit(1);
    sluice::permit held = b.l.try_acquire();
    const auto after_the_overload = b.l.submit({.timeout = 10ms}, nothing);
    clock.advance(9ms);
    held.release();
    poll();
    BOOST_CHECK_NO_THROW(after_the_overload.get());
}

BOOST_AUTO_TEST_CASE(a_key_that_is_over_its_own_limit_is_judged_alone) {
    sluice::scheduler time(clock);
    limiter l(io, {.limit = 1000, .limit_per_key = 1}, clock);
    int slow_finished = 0, quick_finished = 0;
    const auto call = [&](std::chrono::milliseconds takes, int& finished) -> coroutine<> {
        return [&time, takes, &finished]() -> asio::awaitable<void> {
            const auto reply = time.schedule(takes, nothing);
            co_await reply.async_wait();
            ++finished;
        };
    };
    for (int ms = 0; ms < 10'000; ms += 10) {
        if (ms % 50 == 0)
            l.execute({.timeout = 505ms, .key = "slow"}, call(100ms, slow_finished));
        for (int i = 0; i < 3 && ms % 200 == 0; ++i)
            l.execute({.timeout = 120ms, .key = "quick"}, call(20ms, quick_finished));
        poll();
        advance(10ms);
    }
    BOOST_TEST(quick_finished == 150);
    BOOST_TEST(slow_finished > 85); // of the 100 that could
    advance(1s), advance(1s);
}

BOOST_AUTO_TEST_CASE(a_task_that_finds_a_place_free_starts_however_little_time_it_has) {
    backend b{*this};
    b.goodput(20ms, false);
    b.l.set_limit(10'000);
    poll();
    const auto f = b.l.submit({.timeout = 10ms}, nothing);
    clock.advance(9ms);
    poll();
    BOOST_CHECK_NO_THROW(f.get());
}

BOOST_AUTO_TEST_CASE(a_few_tasks_that_hang_are_no_overload) {
    limiter l(io, {}, clock);
    const coroutine<> hangs = [] { return suspend_for(); };
    const coroutine<> takes_a_while = [&]() -> asio::awaitable<void> { co_return clock.advance(10ms); };
    for (int round = 0; round < 20; ++round) {
        sluice::permit held = l.try_acquire();
        l.execute({.timeout = 50ms}, hangs);
        for (int i = 0; i < 3; ++i)
            l.execute({.timeout = 1s}, takes_a_while);
        l.execute({.timeout = 81ms}, nothing);
        advance(20ms);
        held.release();
        poll();
        advance(30ms);
    }
    BOOST_TEST(l.stats().expired == 0U);
    BOOST_TEST(l.stats().timed_out == 20U);
}

// Each of the first tasks starts when the one before has timed out. On a slow machine the last is dropped all the same.
// The last task has 70 ms left at its turn. That is more than any of those that hung was given, but less than it needs.
BOOST_AUTO_TEST_CASE(the_time_that_a_task_needs_is_learned_from_the_very_first) {
    limiter l(io, {}, clock);
    l.execute({.timeout = 1s}, [&] { clock.advance(80ms); });
    poll();
    for (int i = 1; i <= 4; ++i)
        l.execute({.timeout = i * 20ms}, coroutine<>([] { return suspend_for(); }));
    const probe work;
    const sluice::future<void> last = l.submit({.timeout = 150ms}, work.task());
    while (has_work())
        clock.advance(10ms);
    CHECK_ERRC(last.get(), errc::timed_out);
    BOOST_TEST(work.runs() == 0);
}

BOOST_AUTO_TEST_CASE(a_service_drops_a_task_that_is_too_late_to_finish) {
    sluice::executor_service s({.core_threads = 1});
    const probe work;
    for (int i = 1; i <= 5; ++i)
        s.execute({.timeout = i * 100ms}, run_until_stopped);
    const sluice::future<void> last = s.submit({.timeout = 510ms}, work.task());
    s.wait_idle();
    CHECK_ERRC(last.get(), errc::timed_out);
    BOOST_TEST(work.runs() == 0);
}

BOOST_AUTO_TEST_CASE(other_handlers_get_in_after_about_a_limit_of_tasks) {
    for (const int limit : {1, 4, 100, 1000}) {
        limiter l(io, {.limit = limit});
        const probe work;
        for (int i = 0; i < 5000; ++i)
            l.execute(work.task());
        int ran_first = 0;
        asio::post(io, [&] { ran_first = work.runs(); });
        poll();
        BOOST_TEST(ran_first <= std::max(limit, 16));
    }
}

BOOST_AUTO_TEST_CASE(expired_captures_do_not_pile_up_behind_a_blocked_loop) {
    for (const int loops : {1, 2}) {
        const auto capture = std::make_shared<int>();
        sluice::io_pool pool({.loops = loops});
        limiter l(pool, {.queue = sluice::queue::bounded(10)}, clock);
        const sluice::permit held = l.try_acquire();
        const blocker hold;
        asio::post(pool[0], hold.task(true));
        pool.start();
        hold.await_started();
        for (int i = 0; i < 1000; ++i) {
            l.try_submit({.start_within = 1ms}, [capture] {});
            clock.advance(1ms);
            BOOST_TEST_REQUIRE(capture.use_count() < 100);
            if (loops == 2)
                await([&] { return capture.use_count() <= 20; });
        }
        BOOST_TEST((l.stats().rejected == 0) == (loops == 2));
    }
}

BOOST_AUTO_TEST_SUITE_END()
