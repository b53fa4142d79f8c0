// Coroutine tasks away from a service's queue: on any executor, and on every kind of scheduler.

#include "support/coroutines.hpp"

#include <sluice/scheduled_executor_service.hpp>
#include <sluice/scheduler.hpp>
#include <sluice/submit.hpp>
#include <sluice/timer.hpp>

using namespace test;

BOOST_AUTO_TEST_SUITE(coroutine_executors)

using asio::awaitable;
using std::chrono::steady_clock;

BOOST_AUTO_TEST_CASE(submit_runs_it_and_a_cancel_ends_it) {
    on_each_executor([](const asio::any_io_executor& executor) {
        const suspender waiting;
        const auto cancelled = sluice::submit(executor, waiting.task());
        const auto released = sluice::submit(executor, waiting.task());
        waiting.await_started(2);
        BOOST_TEST(cancelled.cancel_and_wait());
        BOOST_TEST(!released.is_done());
        waiting.release();
        released.get();
        BOOST_TEST(waiting.finished() == 1);
        BOOST_TEST(waiting.has_no_tasks());
    });
}

BOOST_AUTO_TEST_CASE(on_a_strand_it_stays_on_the_strand) {
    sluice::thread_pool pool(2);
    const auto strand = asio::make_strand(pool);
    const coroutine<bool> body = [&]() -> awaitable<bool> {
        co_await suspend_for(1us);
        co_return strand.running_in_this_thread();
    };
    BOOST_TEST(sluice::submit(asio::any_io_executor(strand), body).get());
}

BOOST_AUTO_TEST_CASE(it_is_work_of_its_executor_until_it_ends) {
    asio::io_context io;
    const suspender waiting;
    const auto f = sluice::submit(io, waiting.task());
    io.poll();
    BOOST_TEST(waiting.started() == 1);
    BOOST_TEST(!io.stopped());
    waiting.release();
    io.run();
    BOOST_TEST(f.is_done());

    sluice::thread_pool pool(1);
    const auto timed = sluice::submit(pool, coroutine<>([] { return suspend_for(2ms); }));
    pool.join();
    BOOST_CHECK_NO_THROW(timed.get(0s));
}

BOOST_AUTO_TEST_CASE(a_context_that_is_destroyed_under_it_settles_its_future) {
    const auto check = [](auto context, const std::function<void(decltype(*context))>& run) {
        const probe frame;
        std::atomic<bool> started{false};
        const auto f = sluice::submit(asio::any_io_executor(context->get_executor()),
                                      coroutine<>([&, capture = frame.task()]() -> awaitable<void> {
                                          const std::function<void()> local = capture;
                                          started = true;
                                          co_await suspend_for();
                                      }));
        run(*context);
        await([&] { return started.load(); });
        context.reset();
        BOOST_TEST(f.error() == errc::shut_down);
        BOOST_TEST(frame.released());
        BOOST_TEST(!f.cancel());
    };
    check(std::make_unique<asio::io_context>(), [](asio::io_context& io) { io.poll(); });
    check(std::make_unique<sluice::thread_pool>(1), [](sluice::thread_pool&) {});
    check(std::make_unique<sluice::executor_service>(), [](sluice::executor_service&) {});
}

BOOST_AUTO_TEST_CASE(a_pools_only_thread_cannot_wait_for_it) {
    const suspender waiting;
    sluice::thread_pool pool(1);
    CHECK_ERRC(sluice::submit(pool, [&] { sluice::submit(pool, waiting.task()).get(); }).get(), errc::would_deadlock);
    auto s = sluice::make_single_thread_scheduled_executor();
    CHECK_ERRC(s.submit([&] { s.schedule(0s, waiting.task()).get(); }).get(), errc::would_deadlock);
}

// What every kind of scheduler can do with a coroutine.
struct any_scheduler {
    std::function<sluice::future<void>(coroutine<>)> once;
    std::function<sluice::future<void>(std::chrono::nanoseconds, coroutine<>)> at_fixed_rate;
};

template <class Scheduler>
any_scheduler erase(Scheduler& s) {
    return {[&s](coroutine<> f) { return s.schedule(1ms, std::move(f)); },
            [&s](std::chrono::nanoseconds period, coroutine<> f) {
                return s.schedule_at_fixed_rate(0s, period, std::move(f));
            }};
}

void on_each_scheduler(const std::function<void(const any_scheduler&, std::atomic<int>& errors)>& check) {
    std::atomic<int> errors{0};
    BOOST_TEST_CONTEXT("scheduled service") {
        sluice::scheduled_executor_service s({.core_threads = 2, .on_error = count_into(errors)});
        check(erase<sluice::task_scheduler>(s), errors);
        s.wait_idle();
        BOOST_TEST(adds_up(s.stats()));
    }
    BOOST_TEST_CONTEXT("timer") {
        errors = 0;
        sluice::timer t({}, count_into(errors));
        check(erase(t), errors);
    }
    on_each_executor([&](const asio::any_io_executor& executor) {
        errors = 0;
        sluice::scheduler s(executor, count_into(errors));
        check(erase<sluice::task_scheduler>(s), errors);
    });
}

BOOST_AUTO_TEST_CASE(a_scheduled_one_ends_with_its_coroutine) {
    on_each_scheduler([](const any_scheduler& s, std::atomic<int>& errors) {
        const suspender waiting;
        const auto cancelled = s.once(waiting.task());
        const auto series = s.at_fixed_rate(1ms, waiting.task());
        const auto released = s.once(waiting.task());
        waiting.await_started(3);
        BOOST_TEST(cancelled.cancel_and_wait());
        BOOST_TEST(series.cancel_and_wait());
        BOOST_TEST(!released.is_done());
        waiting.release();
        released.get();
        BOOST_TEST(waiting.started() == 3);
        BOOST_TEST(waiting.finished() == 1);
        BOOST_TEST(waiting.has_no_tasks());
        BOOST_TEST(errors == 0);
    });
}

BOOST_AUTO_TEST_CASE(periodic_runs_do_not_overlap_and_an_exception_ends_them) {
    on_each_scheduler([](const any_scheduler& s, std::atomic<int>& errors) {
        std::atomic<int> inside{0};
        std::atomic<int> overlaps{0};
        int runs = 0;
        const auto series = s.at_fixed_rate(1us, [&]() -> awaitable<void> {
            overlaps += inside++;
            co_await suspend_for(200us);
            --inside;
            if (++runs == 10)
                explode();
        });
        BOOST_CHECK_THROW(series.get(), boom);
        BOOST_TEST(runs == 10);
        BOOST_TEST(overlaps == 0);
        BOOST_TEST(errors == 1);
    });
}

BOOST_AUTO_TEST_CASE(a_fixed_delay_counts_from_the_end) {
    const auto check = [](sluice::task_scheduler& s) {
        steady_clock::time_point last_end;
        std::vector<steady_clock::duration> gaps;
        const auto series = s.schedule_with_fixed_delay(0s, 2ms, coroutine<>([&]() -> awaitable<void> {
                                                            gaps.push_back(steady_clock::now() - last_end);
                                                            if (gaps.size() == 3)
                                                                explode();
                                                            co_await suspend_for(3ms);
                                                            last_end = steady_clock::now();
                                                        }));
        BOOST_CHECK_THROW(series.get(), boom);
        BOOST_TEST(std::ranges::min(gaps) >= 2ms);
    };
    const auto ignore = [](const std::exception_ptr&) {};
    sluice::scheduled_executor_service service({.core_threads = 2, .on_error = ignore});
    check(service);
    sluice::scheduler scheduler(service, ignore);
    check(scheduler);
}

BOOST_AUTO_TEST_CASE(on_a_manual_clock_it_runs_to_its_end_inside_the_advance) {
    sluice::manual_clock clock;
    sluice::scheduler s(clock);
    std::vector<steady_clock::duration> starts;
    s.schedule_with_fixed_delay(1s, 10s, coroutine<>([&]() -> awaitable<void> {
                                    starts.push_back(clock.now().time_since_epoch());
                                    co_await suspend_for(1us);
                                    clock.advance(5s);
                                }));
    clock.advance(40s);
    CHECK_ITEMS(starts, 1s, 16s, 31s);
}

BOOST_AUTO_TEST_CASE(a_schedulers_destructor_stops_it) {
    const suspender waiting;
    sluice::future<void> f;
    {
        sluice::timer t;
        f = t.schedule(0s, waiting.task());
        waiting.await_started(1);
    }
    BOOST_TEST(f.is_cancelled());
    {
        sluice::scheduled_executor_service s({.core_threads = 1});
        f = s.schedule_at_fixed_rate(0s, 1ms, waiting.task());
        waiting.await_started(2);
    }
    BOOST_TEST(f.is_cancelled());
    asio::io_context io;
    {
        sluice::scheduler s(io);
        f = s.schedule(0s, waiting.task());
        while (waiting.started() < 3)
            io.run_one();
    }
    io.run();
    BOOST_TEST(f.is_cancelled());
    BOOST_TEST(waiting.finished() == 0);
    BOOST_TEST(waiting.has_no_tasks());
}

BOOST_AUTO_TEST_CASE(cancel_and_wait_waits_for_it_to_unwind) {
    on_each_executor([](const asio::any_io_executor& executor) {
        sluice::scheduler s(executor);
        const suspender waiting;
        s.schedule(0s, waiting.task());
        s.schedule_at_fixed_rate(0s, 1ms, waiting.task());
        waiting.await_started(2);
        s.cancel_and_wait();
        BOOST_TEST(waiting.has_no_tasks());
    });
}

BOOST_AUTO_TEST_CASE(join_does_not_wait_for_a_series_of_them) {
    sluice::scheduled_executor_service s({.core_threads = 2});
    const auto series = s.schedule_at_fixed_rate(0s, 1us, coroutine<>([] { return suspend_for(1ms); }));
    s.schedule(3ms, nothing);
    s.join();
    BOOST_TEST(series.is_cancelled());
}

BOOST_AUTO_TEST_SUITE_END()
