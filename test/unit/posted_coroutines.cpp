// A coroutine is never skipped and never blocks a pool, and a serial executor is known to be one.

#include "support/coroutines.hpp"
#include "support/hosts.hpp"

#include <sluice/sluice.hpp>

#include <boost/asio/defer.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/thread_pool.hpp>

using namespace test;
using sluice::executor_service;
using sluice::limiter;

BOOST_AUTO_TEST_SUITE(posted_coroutines)

BOOST_AUTO_TEST_CASE(one_that_is_posted_to_a_gate_is_a_task) {
    executor_service s({.core_threads = 1});
    const suspender waiting;
    asio::post(s, waiting.task());
    asio::dispatch(s, waiting.task());
    s.execute([&] { asio::dispatch(s, waiting.task()); });
    waiting.await_started(3);
    s.submit(nothing).get();
    BOOST_TEST(s.stats().submitted == 5U);
    asio::defer(s, waiting.task());
    waiting.release();
    s.join();
    BOOST_TEST(waiting.finished() == 4);
    CHECK_ERRC(asio::post(s, waiting.task()), errc::shut_down);
}

BOOST_AUTO_TEST_CASE(a_thread_pool_ignores_what_a_plain_callable_returns) {
    sluice::thread_pool pool(1);
    const suspender waiting;
    asio::post(pool, waiting.task());
    pool.join();
    BOOST_TEST(waiting.started() == 0);
}

BOOST_AUTO_TEST_CASE(a_task_that_holds_one_takes_no_thread_while_it_waits) {
    for (const host::kind k : host::all) {
        BOOST_TEST_INFO_SCOPE(host::name_of(k));
        host pool(k);
        limiter l(pool.executor, {.limit = 100});
        sluice::scheduler scheduler(pool.executor);
        sluice::task_group group(l);
        const std::function<void(sluice::task)> routes[] = {
            [&](sluice::task t) { asio::post(pool.executor, std::move(t)); },
            [&](sluice::task t) { asio::dispatch(pool.executor, std::move(t)); },
            [&](sluice::task t) { asio::post(asio::make_strand(pool.executor), std::move(t)); },
            [&](sluice::task t) { sluice::submit(pool.executor, std::move(t)); },
            [&](sluice::task t) { l.submit(nothing).then(pool.executor, std::move(t)); },
            [&](sluice::task t) { l.execute(std::move(t)); },
            [&](sluice::task t) { l.submit(std::move(t), 1); },
            [&](sluice::task t) { group.run(std::move(t)); },
            [&](sluice::task t) { scheduler.schedule(0s, std::move(t)); }};
        const suspender waiting;
        std::vector<sluice::future<void>> results;
        for (const auto& route : routes) {
            auto [task, result] = sluice::package(waiting.task());
            route(std::move(task));
            results.push_back(std::move(result));
        }
        waiting.await_started(std::size(routes));
        waiting.release();
        for (const sluice::future<void>& f : results)
            BOOST_CHECK_NO_THROW(f.get());
        group.wait();
    }
}

BOOST_AUTO_TEST_CASE(nor_does_it_on_a_pools_own_executor) {
    const suspender waiting;
    sluice::thread_pool pool(1);
    executor_service s({.core_threads = 1});
    asio::post(pool, sluice::task(waiting.task()));
    pool.get_executor().execute(sluice::task(waiting.task()));
    asio::post(s.io_executor(), sluice::task(waiting.task()));
    asio::post(s, sluice::task(waiting.task()));
    waiting.await_started(4);
    waiting.release();
    pool.join();
    s.join();
    BOOST_TEST(waiting.finished() == 4);
}

BOOST_AUTO_TEST_CASE(one_that_is_posted_to_a_strand_stays_there) {
    sluice::thread_pool pool(2);
    const auto strand = asio::make_strand(pool);
    auto [task, result] = sluice::package(coroutine<bool>([&]() -> asio::awaitable<bool> {
        co_await suspend_for(1ms);
        co_return strand.running_in_this_thread();
    }));
    asio::post(strand, std::move(task));
    BOOST_TEST(result.get());
}

BOOST_AUTO_TEST_CASE(submitting_such_a_task_passes_on_its_exception_and_a_cancel) {
    executor_service s({.core_threads = 1});
    const coroutine<> fails = []() -> asio::awaitable<void> {
        co_await yield_once();
        explode();
    };
    BOOST_CHECK_THROW(s.submit(sluice::task(fails)).get(), boom);

    const suspender waiting;
    auto [task, inner] = sluice::package(waiting.task());
    const sluice::future<void> outer = s.submit(std::move(task));
    waiting.await_started();
    outer.cancel_and_wait();
    BOOST_TEST(inner.is_cancelled());
}

BOOST_AUTO_TEST_CASE(an_empty_awaitable_is_a_failed_task) {
    executor_service s;
    const coroutine<> empty = [] { return asio::awaitable<void>(); };
    CHECK_INVALID(s.submit(empty).get(), "empty");
    CHECK_INVALID(s.submit(empty, 1).get(), "empty");
    CHECK_INVALID(s.submit(nothing).then(s, empty).get(), "empty");
    s.join();
    BOOST_TEST(s.stats().failed == 2U);
}

BOOST_AUTO_TEST_CASE(a_wait_on_a_connections_executor_runs_no_other_handler) {
    using asio::ip::tcp;
    sluice::thread_pool pool(2);
    const blocker hold;
    asio::post(pool, hold.task(true));
    hold.await_started();
    tcp::acceptor acceptor(pool, {asio::ip::address_v4::loopback(), 0});
    asio::io_context io;
    tcp::socket(io).connect(acceptor.local_endpoint());
    limiter sessions(pool);
    sluice::promise<bool> ran_in_the_wait;
    const auto session = [&](tcp::socket, sluice::permit) {
        const auto other = sluice::submit(pool, [] { return std::this_thread::get_id(); });
        const std::jthread releases([&] { std::this_thread::sleep_for(5ms), hold.release(); });
        ran_in_the_wait.set_value(other.get() == std::this_thread::get_id());
    };
    sluice::async_serve(acceptor, sessions, session, asio::detached);
    BOOST_TEST(!ran_in_the_wait.get_future().get());
    sessions.shutdown();
    pool.join();
}

void check_wait_is_refused(const asio::any_io_executor& serial) {
    limiter l(serial);
    CHECK_ERRC(sluice::submit(serial, [&] { l.submit(nothing).get(); }).get(), errc::would_deadlock);
    l.join();
}

BOOST_AUTO_TEST_CASE(a_serial_executor_is_known_when_its_type_is_erased) {
    sluice::thread_pool pool(2);
    executor_service s({.core_threads = 2});
    asio::thread_pool asios(2), single(1);
    const host loop(host::kind::io_pool);
    const asio::any_io_executor of_a_coroutine = s.submit([]() -> asio::awaitable<asio::any_io_executor> {
                                                      co_return co_await asio::this_coro::executor;
                                                  }).get();
    const asio::any_io_executor all[] = {
        asio::make_strand(pool),
        asio::make_strand(s),
        asio::make_strand(s.io_executor()),
        asio::make_strand(asios),
        asio::make_strand(asio::any_io_executor(pool.get_executor())),
        asio::prefer(asio::any_io_executor(asio::make_strand(pool)), asio::execution::outstanding_work.tracked),
        single.get_executor(),
        loop.executor,
        of_a_coroutine,
        asio::prefer(of_a_coroutine, asio::execution::outstanding_work.tracked)};
    for (const asio::any_io_executor& serial : all) {
        BOOST_TEST_INFO_SCOPE("executor " << &serial - all);
        check_wait_is_refused(serial);
    }

    limiter parallel(asio::any_io_executor(asios.get_executor()));
    BOOST_CHECK_NO_THROW(sluice::submit(asios, [&] { parallel.submit(nothing).get(); }).get());
}

BOOST_AUTO_TEST_SUITE_END()
