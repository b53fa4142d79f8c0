// How a service ends: join(), async_await_shutdown(), and what becomes of futures on its executors.

#include "support/coroutines.hpp"

#include <sluice/scheduled_executor_service.hpp>
#include <sluice/submit.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/use_future.hpp>

using namespace test;
using sluice::executor_service;

BOOST_AUTO_TEST_SUITE(service_lifecycle)

// Calls join() on a thread of its own.
std::future<void> joining(sluice::task_service& s) {
    return std::async(std::launch::async, [&s] { s.join(); });
}

// A wait that is too short can only miss a fault.
bool is_waiting(const std::future<void>& call) {
    return call.wait_for(10ms) == std::future_status::timeout;
}

BOOST_AUTO_TEST_CASE(join_ends_a_service_that_has_nothing_to_do) {
    for (const sluice::options& settings : {sluice::options{}, sluice::options::cached(), sluice::options::single()}) {
        for (const bool has_worked : {false, true}) {
            sluice::scheduled_executor_service s(settings);
            if (has_worked)
                s.submit(nothing).get();
            s.join();
            BOOST_TEST(s.is_terminated());
            s.join();
            CHECK_ERRC(s.execute(nothing), errc::shut_down);
        }
    }
}

BOOST_AUTO_TEST_CASE(join_accepts_the_tasks_that_follow) {
    for (int round = 0; round < 21; ++round) {
        executor_service s({.core_threads = 1 + round % 3});
        int steps = 0;
        std::function<void()> step = [&] {
            if (++steps < 40)
                steps % 2 ? asio::post(s, step) : asio::post(s.io_executor(), step);
        };
        s.execute(step);
        s.join();
        BOOST_TEST_REQUIRE(steps == 40);
    }
}

BOOST_AUTO_TEST_CASE(join_waits_for_pending_io_and_work_guards) {
    executor_service s({.core_threads = 1});
    const probe p;
    asio::steady_timer timer(s, 1h);
    timer.async_wait([&](error_code) { s.execute(p.task()); });
    auto work = asio::make_work_guard(s);
    auto call = joining(s);
    BOOST_TEST(is_waiting(call));
    timer.cancel();
    await([&] { return p.runs() == 1; });
    BOOST_TEST(is_waiting(call));
    BOOST_TEST(!s.is_shutdown());
    work.reset();
    call.get();
    BOOST_TEST(s.is_terminated());
}

BOOST_AUTO_TEST_CASE(join_waits_for_a_work_guard_when_the_service_has_no_thread) {
    executor_service s({.core_threads = 0, .keep_alive = 1ms});
    auto work = asio::make_work_guard(s);
    auto first = joining(s);
    auto second = joining(s);
    BOOST_TEST(is_waiting(first));
    work.reset();
    first.get();
    second.get();
    BOOST_TEST(s.is_terminated());
}

BOOST_AUTO_TEST_CASE(join_waits_for_delayed_tasks_but_not_for_series) {
    for (const bool run_delayed : {false, true}) {
        const probe p;
        sluice::scheduled_executor_service s({.core_threads = 2}, {.run_delayed = run_delayed});
        const auto distant = s.schedule_at_fixed_rate(1h, 1h, nothing);
        const auto always_overdue = s.schedule_at_fixed_rate(0s, 1ns, nothing);
        s.schedule(5ms, [&] { s.schedule(1ms, p.task()); });
        s.join();
        BOOST_TEST(p.runs() == 1);
        BOOST_TEST(distant.is_cancelled());
        BOOST_TEST(always_overdue.is_cancelled());
        BOOST_TEST(adds_up(s.stats()));
    }
}

BOOST_AUTO_TEST_CASE(join_does_not_wait_for_a_series_that_may_outlast_a_shutdown) {
    sluice::scheduled_executor_service s({.core_threads = 1}, {.run_periodic = true});
    const auto series = s.schedule_at_fixed_rate(0s, 1ms, nothing);
    s.join();
    BOOST_TEST(series.is_cancelled());
}

BOOST_AUTO_TEST_CASE(join_returns_when_what_it_waits_for_is_cancelled_or_stopped) {
    sluice::scheduled_executor_service s({.core_threads = 1});
    const auto distant = s.schedule(1h, nothing);
    auto call = joining(s);
    BOOST_TEST(is_waiting(call));
    distant.cancel();
    call.get();

    executor_service guarded({.core_threads = 1});
    const auto work = asio::make_work_guard(guarded);
    call = joining(guarded);
    BOOST_TEST(is_waiting(call));
    guarded.shutdown_now();
    call.get();
    BOOST_TEST(guarded.is_terminated());
}

BOOST_AUTO_TEST_CASE(a_join_that_cannot_go_on_leaves_the_service_running) {
    executor_service s({.core_threads = 1});
    CHECK_ERRC(s.submit([&] { s.join(); }).get(), errc::would_deadlock);
    const auto work = asio::make_work_guard(s);
    executor_service other;
    CHECK_ERRC(other.submit({.timeout = 10ms}, [&] { s.join(); }).get(), errc::timed_out);
    other.wait_idle();
    BOOST_TEST(!s.is_shutdown());
}

BOOST_AUTO_TEST_CASE(a_thread_factory_cannot_wait_for_its_service) {
    std::vector<error_code> heard;
    executor_service s({.core_threads = 1, .thread_factory = [&](const std::string&, std::function<void()> body) {
                            heard = {thrown_by([&] { s.wait_idle(); }), thrown_by([&] { s.join(); }),
                                     thrown_by([&] { s.await_termination(); })};
                            return std::thread(std::move(body));
                        }});
    s.submit(nothing).get();
    CHECK_ITEMS(heard, errc::would_deadlock, errc::would_deadlock, errc::would_deadlock);
}

BOOST_AUTO_TEST_CASE(async_await_shutdown_completes_before_termination) {
    for (const bool now : {false, true}) {
        executor_service s({.core_threads = 1});
        const blocker hold;
        hold.occupy(s, 1, true);
        asio::io_context io;
        std::vector<error_code> heard;
        const auto note = [&] { return asio::bind_executor(io, [&](error_code e) { heard.push_back(e); }); };
        asio::cancellation_signal signal;
        s.async_await_shutdown(note());
        s.async_await_shutdown(asio::bind_cancellation_slot(signal.slot(), note()));
        BOOST_TEST(io.poll() == 0U);
        signal.emit(asio::cancellation_type::total);
        BOOST_TEST(io.poll() == 1U);
        now ? static_cast<void>(s.shutdown_now()) : s.shutdown();
        s.async_await_shutdown(note());
        BOOST_TEST(heard.size() == 1U);
        io.run();
        CHECK_ITEMS(heard, asio::error::operation_aborted, {}, {});
        BOOST_TEST(!s.is_terminated());
    }
}

BOOST_AUTO_TEST_CASE(an_idle_coroutine_learns_of_the_shutdown_on_its_own_service) {
    executor_service s({.core_threads = 1});
    const auto f = s.submit(coroutine<>([&]() -> asio::awaitable<void> { co_await s.async_await_shutdown(); }));
    s.submit(nothing).get();
    BOOST_TEST(s.async_drain(1h, asio::use_future).get().clean);
    BOOST_CHECK_NO_THROW(f.get());
}

BOOST_AUTO_TEST_CASE(the_destructor_counts_as_a_shutdown) {
    std::future<void> heard;
    {
        executor_service s;
        heard = s.async_await_shutdown(asio::use_future);
    }
    BOOST_CHECK_NO_THROW(heard.get());
}

BOOST_AUTO_TEST_CASE(futures_on_every_executor_have_settled_at_termination) {
    executor_service s({.core_threads = 1});
    const auto strand = asio::make_strand(s);
    const asio::any_io_executor erased = strand;
    const probe p;
    const auto submit_to_each = [&] {
        std::vector<sluice::future<void>> all;
        all.push_back(sluice::submit(strand, p.task()));
        all.push_back(sluice::submit(erased, p.task()));
        all.push_back(sluice::submit(s.io_executor(), p.task()));
        all.push_back(sluice::submit(asio::make_strand(erased), p.task()));
        return all;
    };
    const blocker hold;
    asio::post(strand, hold.task(true));
    hold.await_started();
    const auto early = submit_to_each();
    s.shutdown_now();
    hold.release();
    s.await_termination();
    for (const auto& f : early)
        BOOST_TEST(f.error() == errc::shut_down);
    for (const auto& f : submit_to_each())
        BOOST_TEST(f.error() == errc::shut_down);
    BOOST_TEST(p.runs() == 0);
    BOOST_TEST(p.released());
}

BOOST_AUTO_TEST_CASE(a_future_that_races_with_termination_settles) {
    for (int round = 0; round < 100; ++round) {
        executor_service s({.core_threads = 1});
        const auto strand = asio::make_strand(s);
        sluice::future<void> f;
        race([&] { f = sluice::submit(strand, nothing); },
             [&] { round % 2 ? s.shutdown() : static_cast<void>(s.shutdown_now()); });
        s.await_termination();
        BOOST_TEST_REQUIRE(f.is_done());
    }
}

BOOST_AUTO_TEST_CASE(a_shutdown_serves_io_that_began_during_a_shortage_of_threads) {
    thread_supply threads;
    const probe p;
    executor_service s({.core_threads = 1, .on_error = [](auto) {}, .thread_factory = threads.factory()});
    threads.is_exhausted = true;
    asio::steady_timer timer(s, 1ms);
    timer.async_wait([task = p.task()](error_code) { task(); });
    threads.is_exhausted = false;
    s.shutdown();
    s.await_termination();
    BOOST_TEST(p.runs() == 1);
}

BOOST_AUTO_TEST_CASE(a_drain_ends_a_service_that_can_get_no_thread) {
    thread_supply threads;
    threads.is_exhausted = true;
    executor_service s({.core_threads = 1, .on_error = [](auto) {}, .thread_factory = threads.factory()});
    const auto stranded = sluice::submit(s.io_executor(), nothing);
    BOOST_TEST(!s.async_drain(1ms, asio::use_future).get().clean);
    s.await_termination();
    BOOST_TEST(stranded.error() == errc::shut_down);
}

BOOST_AUTO_TEST_SUITE_END()
