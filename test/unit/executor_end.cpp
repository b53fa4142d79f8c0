// Nothing outwaits what runs it, and each stop request reaches a coroutine.

#include "support/coroutines.hpp"
#include "support/hosts.hpp"
#include "support/polled_loop.hpp"

#include <sluice/sluice.hpp>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/defer.hpp>

using namespace test;
using sluice::executor_service;
using sluice::limiter;

BOOST_AUTO_TEST_SUITE(executor_end)

struct every_maker {
    explicit every_maker(const asio::any_io_executor& e) : executor(e), l(e, {.limit = 100}), scheduler(e) {}

    template <class F>
    void add(const F& f) {
        futures.push_back(l.try_submit(f));
        futures.push_back(scheduler.schedule(0s, f));
        futures.push_back(sluice::submit(executor, f));
        futures.push_back(sluice::submit(asio::make_strand(executor), f));
        futures.push_back(sluice::when_all(std::vector<sluice::future<void>>()).then(executor, f));
        auto [task, result] = sluice::package(f);
        asio::post(executor, std::move(task));
        futures.push_back(std::move(result));
    }

    void check_all_have_settled() const {
        for (const sluice::future<void>& f : futures) {
            BOOST_TEST_INFO_SCOPE("future " << &f - futures.data());
            BOOST_TEST(f.error() == error_code(errc::shut_down));
        }
    }

    asio::any_io_executor executor;
    limiter l;
    sluice::scheduler scheduler;
    std::vector<sluice::future<void>> futures;
};

BOOST_AUTO_TEST_CASE(every_task_that_a_stopped_pool_will_never_run_settles) {
    for (const host::kind k : host::pools) {
        BOOST_TEST_INFO_SCOPE(host::name_of(k));
        host pool(k);
        const probe work;
        const std::function<void()> f = work.task();
        const blocker hold;
        pool.occupy(hold);
        every_maker makers(pool.executor);
        makers.add(f);
        makers.futures.push_back(makers.scheduler.schedule_at_fixed_rate(1h, 1h, f));
        pool.stop();
        hold.release();
        pool.join();
        makers.add(f);
        makers.check_all_have_settled();
        BOOST_TEST(work.runs() == 0);
        BOOST_TEST(makers.l.is_terminated());
        BOOST_TEST(adds_up(makers.l.stats()));
    }
}

BOOST_AUTO_TEST_CASE(so_does_every_coroutine_that_it_leaves_suspended) {
    for (const host::kind k : {host::kind::thread_pool, host::kind::io_pool}) {
        const suspender waiting;
        host pool(k);
        every_maker makers(pool.executor);
        makers.add(waiting.task());
        waiting.await_started(static_cast<int>(makers.futures.size()));
        pool.stop();
        pool.join();
        makers.check_all_have_settled();
    }
}

BOOST_AUTO_TEST_CASE(a_thread_pool_settles_them_at_once_and_keeps_its_other_handlers) {
    for (const sluice::order order : {sluice::order::fifo, sluice::order::any}) {
        const probe handler;
        const blocker hold;
        std::vector<sluice::future<void>> futures;
        std::optional<sluice::thread_pool> pool(std::in_place,
                                                sluice::thread_pool_options{.threads = 2, .order = order});
        asio::post(*pool, hold.task(true));
        hold.await_started();
        const sluice::future<void> running = sluice::submit(*pool, [&] {
            futures.push_back(sluice::submit(*pool, nothing));
            auto [task, result] = sluice::package(nothing);
            asio::defer(*pool, std::move(task));
            futures.push_back(std::move(result));
            hold.task(true)();
        });
        hold.await_started(2);
        asio::post(*pool, handler.task());
        futures.push_back(sluice::submit(*pool, nothing));
        pool->stop();
        futures.push_back(sluice::submit(*pool, nothing));
        for (const sluice::future<void>& f : futures)
            BOOST_TEST(f.error() == error_code(errc::shut_down));
        hold.release();
        BOOST_CHECK_NO_THROW(running.get());
        pool->join();
        BOOST_TEST(!handler.released());
        pool.reset();
        BOOST_TEST(handler.released());
    }
}

BOOST_AUTO_TEST_CASE(a_pool_that_has_been_joined_has_stopped) {
    sluice::thread_pool pool(1);
    pool.join();
    CHECK_ERRC(sluice::submit(pool, nothing).get(), errc::shut_down);
}

BOOST_AUTO_TEST_CASE(a_coroutine_that_stops_its_pool_keeps_its_result) {
    for (const bool suspends_again : {false, true}) {
        sluice::thread_pool pool(1);
        const auto f = sluice::submit(pool, coroutine<>([&]() -> asio::awaitable<void> {
                                          co_await yield_once();
                                          pool.stop();
                                          if (suspends_again)
                                              co_await suspend_for();
                                      }));
        CHECK_ERRC(f.get(), suspends_again ? error_code(errc::shut_down) : error_code());
    }
}

// Counts the cancellations that it gets, and ends after `most`.
coroutine<> cleaning_up(std::atomic<int>& stage, int most) {
    return [&stage, most]() -> asio::awaitable<void> {
        while (stage++ < most) {
            asio::steady_timer forever(co_await asio::this_coro::executor, 24h);
            co_await forever.async_wait(asio::as_tuple(asio::use_awaitable));
            co_await asio::this_coro::reset_cancellation_state();
        }
        co_await yield_once();
    };
}

BOOST_AUTO_TEST_CASE(a_limiters_coroutine_on_a_service_gets_to_unwind) {
    for (const bool by_destructors : {false, true}) {
        std::atomic<int> stage{0};
        std::optional<executor_service> s(std::in_place, sluice::options{.core_threads = 1});
        std::optional<limiter> l(std::in_place, *s);
        const sluice::future<void> session = l->submit(cleaning_up(stage, by_destructors ? 2 : 1));
        const sluice::future<void> queued = l->submit(nothing);
        await([&] { return stage == 1; });
        if (by_destructors) {
            l.reset();
            s.reset();
        } else {
            s->shutdown_now();
            s->await_termination();
            BOOST_TEST(l->is_terminated());
        }
        BOOST_TEST_REQUIRE(session.is_done());
        BOOST_CHECK_NO_THROW(session.get());
        CHECK_ERRC(queued.get(), errc::shut_down);
    }
}

BOOST_AUTO_TEST_CASE(a_services_shutdown_now_stops_the_functions_of_its_limiters) {
    executor_service s({.core_threads = 1});
    limiter l(s);
    const blocker hold;
    l.execute(hold.task());
    hold.await_started();
    s.shutdown_now();
    BOOST_TEST(s.await_termination());
    BOOST_TEST(hold.stopped() == 1);
}

BOOST_FIXTURE_TEST_CASE(a_time_out_a_cancel_and_a_shutdown_are_each_a_cancellation, polled_loop) {
    for (const bool at_once : {false, true}) {
        std::atomic<int> stage{0};
        limiter l(io, {}, clock);
        const sluice::future<void> f = l.submit({.timeout = 1s}, cleaning_up(stage, 100));
        poll();
        const std::function<void()> requests[] = {[&] { clock.advance(1s); }, [&] { f.cancel(); },
                                                  [&] { l.shutdown_now(); }, [&] { l.shutdown_now(); }};
        for (const auto& request : requests) {
            request();
            if (!at_once)
                poll();
        }
        f.cancel(false);
        poll();
        BOOST_TEST(stage == 5);
        BOOST_TEST(f.error() == error_code(errc::timed_out));
        stage = 100;
        f.cancel();
        poll();
        BOOST_TEST(l.is_terminated());
    }
}

BOOST_AUTO_TEST_CASE(so_they_are_on_a_service_and_a_scheduler) {
    std::atomic<int> stage{0}, scheduled_stage{0};
    {
        executor_service s({.core_threads = 1});
        const sluice::future<void> f = s.submit(cleaning_up(stage, 3));
        await([&] { return stage == 1; });
        f.cancel();
        s.shutdown_now();
    }
    BOOST_TEST(stage == 4);

    asio::io_context io;
    {
        sluice::scheduler scheduler(io);
        const auto f = scheduler.schedule(0s, cleaning_up(scheduled_stage, 2));
        while (scheduled_stage == 0)
            io.run_one();
        f.cancel();
    }
    io.run();
    BOOST_TEST(scheduled_stage == 3);
}

BOOST_FIXTURE_TEST_CASE(so_they_are_before_the_coroutine_has_first_suspended, polled_loop) {
    limiter l(io);
    std::atomic<int> stage{0};
    const coroutine<> rest = cleaning_up(stage, 2);
    l.submit([&] {
        l.shutdown_now();
        l.shutdown_now();
        return rest();
    });
    poll();
    BOOST_TEST(stage == 3);
}

BOOST_AUTO_TEST_CASE(cancel_and_wait_is_one_request) {
    executor_service s({.core_threads = 1});
    std::atomic<int> stage{0};
    const sluice::future<void> f = s.submit(cleaning_up(stage, 1));
    await([&] { return stage == 1; });
    f.cancel_and_wait();
    s.join();
    BOOST_TEST(s.stats().failed == 0U);
}

BOOST_FIXTURE_TEST_CASE(a_post_that_waits_counts_as_work, polled_loop) {
    limiter l(io, {.queue = sluice::queue::handoff()});
    sluice::permit held = l.try_acquire();
    const probe work;
    std::future<void> admitted = l.async_post(work.task(), asio::use_future);
    BOOST_TEST(has_work());
    held.release();
    BOOST_TEST(!has_work());
    BOOST_TEST(work.runs() == 1);

    held = l.try_acquire();
    admitted = l.async_post(work.task(), asio::use_future);
    BOOST_TEST(has_work());
    l.shutdown();
    BOOST_TEST(!has_work());
}

BOOST_AUTO_TEST_SUITE_END()
