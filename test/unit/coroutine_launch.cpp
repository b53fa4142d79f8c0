// A coroutine task up to its first suspension, when it is set up for work and for stop requests.

#include "limiter/limiter_run.hpp"
#include "support/coroutines.hpp"
#include "support/polled_loop.hpp"
#include "support/socket_pair.hpp"

#include <sluice/limiter.hpp>
#include <sluice/submit.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>

BOOST_FIXTURE_TEST_SUITE(coroutine_launch, test::polled_loop)

using namespace test;
using asio::awaitable;
using sluice::limiter;

BOOST_AUTO_TEST_CASE(one_that_never_suspends_is_counted_once_and_passes_its_place_on) {
    std::atomic<int> errors{0};
    limiter l(io, {.on_error = count_into(errors)});
    const auto value = l.submit(coroutine<int>([]() -> awaitable<int> { co_return 7; }));
    l.execute(coroutine<>([]() -> awaitable<void> { co_return explode(); }));
    const auto last = l.submit(coroutine<>(yield_once));
    poll();
    BOOST_TEST(value.get(0s) == 7);
    BOOST_CHECK_NO_THROW(last.get(0s));
    BOOST_TEST(errors == 1);
    BOOST_TEST(l.stats().completed == 3U);
    BOOST_TEST(l.stats().failed == 1U);
    BOOST_TEST(!has_work());
}

BOOST_AUTO_TEST_CASE(a_stop_before_the_first_suspension_comes_ahead_of_its_completion) {
    for (const bool through_future : {false, true}) {
        limiter l(io);
        sluice::future<void> own;
        int resumptions = 0;
        own = l.submit(coroutine<>([&]() -> awaitable<void> {
            if (through_future)
                own.cancel();
            else
                l.shutdown_now();
            for (; resumptions < 3; ++resumptions)
                co_await yield_once();
        }));
        poll();
        BOOST_TEST(resumptions <= 1);
        BOOST_CHECK_EQUAL(own.error(), error_code(errc::cancelled));
        BOOST_TEST(l.stats().active == 0U);
        BOOST_TEST(!has_work());
    }
}

BOOST_AUTO_TEST_CASE(an_abort_after_such_a_stop_is_a_cancellation) {
    limiter l(io);
    const auto f = l.submit(coroutine<>([&]() -> awaitable<void> {
        l.shutdown_now();
        throw boost::system::system_error(asio::error::operation_aborted);
        co_return;
    }));
    poll();
    BOOST_CHECK_EQUAL(f.error(), error_code(errc::cancelled));
}

BOOST_AUTO_TEST_CASE(its_token_hears_the_services_destructor_before_it_has_suspended) {
    const blocker hold;
    {
        sluice::executor_service service({.core_threads = 1});
        service.execute(coroutine<>([&]() -> awaitable<void> { co_return hold.task()(); }));
        hold.await_started();
    }
    BOOST_TEST(hold.stopped() == 1);
}

BOOST_AUTO_TEST_CASE(one_that_returns_on_another_executor_ends_on_its_own) {
    asio::io_context other;
    limiter l(io);
    bool has_captures = true;
    const auto f =
        l.submit(coroutine<int>([&, held = on_destruction([&] { has_captures = false; })]() -> awaitable<int> {
            co_await asio::post(asio::bind_executor(other, asio::use_awaitable));
            co_return 7;
        }));
    poll();
    other.run();
    BOOST_TEST(!f.is_done());
    BOOST_TEST(has_captures);
    poll();
    BOOST_TEST(f.get(0s) == 7);
    BOOST_TEST(!has_captures);
    BOOST_TEST(!has_work());
}

BOOST_AUTO_TEST_CASE(it_may_return_on_another_thread_while_it_is_being_launched) {
    sluice::thread_pool other(1);
    const coroutine<> hop = [&]() -> awaitable<void> {
        co_await asio::post(asio::bind_executor(other, asio::use_awaitable));
    };
    limiter l(io, {.limit = 4});
    for (int i = 0; i < 500; ++i) {
        l.execute(hop);
        sluice::task{hop}();
    }
    io.run();
    BOOST_TEST(l.stats().completed == 500U);
}

// The worker that completes the wait is often still inside its post when the task ends.
BOOST_AUTO_TEST_CASE(called_by_hand_it_may_await_another_thread) {
    sluice::executor_service service({.core_threads = 1});
    int sum = 0;
    for (int i = 0; i < 300; ++i)
        sluice::task{
            coroutine<>([&]() -> awaitable<void> { sum += co_await service.async_submit([] { return 1; }); })}();
    BOOST_TEST(sum == 300);
}

BOOST_AUTO_TEST_CASE(called_by_hand_it_leaves_no_read_behind_and_waits_for_no_tracked_executor) {
    const probe p;
    asio::any_io_executor kept;
    sluice::task{coroutine<>([&]() -> awaitable<void> {
        const auto own = co_await asio::this_coro::executor;
        kept = asio::prefer(own, asio::execution::outstanding_work.tracked);
        const auto sockets = std::make_shared<std::pair<paired_socket, paired_socket>>(own, own);
        connect_sockets(sockets->first, sockets->second);
        sockets->first.async_wait(paired_socket::wait_read, [sockets, held = p.task()](error_code) {});
        co_await yield_once();
    })}();
    BOOST_TEST(p.released());
}

BOOST_AUTO_TEST_CASE(called_by_hand_it_leaves_nothing_behind) {
    const probe p;
    sluice::task{coroutine<>([&]() -> awaitable<void> {
        const auto own = co_await asio::this_coro::executor;
        const coroutine<> left_behind = [held = p.task()]() -> awaitable<void> { co_await suspend_for(); };
        asio::co_spawn(own, left_behind, asio::detached);
        co_await yield_once();
    })}();
    BOOST_TEST(p.released());
}

BOOST_AUTO_TEST_CASE(one_that_never_suspends_ends_after_what_it_has_posted) {
    journal<std::string> events;
    const auto make = [&] {
        return coroutine<>([&, held = on_destruction(events.adding("ended"))]() -> awaitable<void> {
            asio::post(co_await asio::this_coro::executor, events.adding("posted"));
        });
    };
    limiter l(io);
    l.execute(make());
    poll();
    sluice::task{make()}();
    CHECK_ITEMS(events.items(), "posted", "ended", "posted", "ended");
}

BOOST_AUTO_TEST_CASE(called_by_hand_it_outlasts_work_that_ends_before_it_suspends) {
    bool has_resumed = false;
    sluice::task{coroutine<>([&]() -> awaitable<void> {
        const auto own = co_await asio::this_coro::executor;
        std::jthread([&] { asio::make_work_guard(own).reset(); }).join();
        co_await yield_once();
        has_resumed = true;
    })}();
    BOOST_TEST(has_resumed);
}

// A wait for a task that has no place is refused only inside the tasks that hold them all.
BOOST_AUTO_TEST_CASE(it_counts_as_one_of_the_tasks_that_its_thread_is_inside) {
    limiter l(io, {.limit = 2});
    std::size_t inside = 0;
    l.execute(coroutine<>([&]() -> awaitable<void> {
        inside += sluice::detail::inside_task::count(dispatcher_of(l));
        co_await yield_once();
        inside += sluice::detail::inside_task::count(dispatcher_of(l));
    }));
    poll();
    BOOST_TEST(inside == 2U);
}

// The thread that runs it counts these in lots.
BOOST_AUTO_TEST_CASE(copies_of_its_executor_count_as_work_until_the_last_has_gone) {
    std::vector<asio::any_io_executor> copies;
    const auto f = sluice::submit(io, coroutine<>([&]() -> awaitable<void> {
                                      const auto own = co_await asio::this_coro::executor;
                                      copies.assign(100, asio::prefer(own, asio::execution::outstanding_work.tracked));
                                      std::jthread([&] { copies.resize(70); }).join();
                                  }));
    poll();
    BOOST_TEST(f.is_done());
    asio::post(copies.front(), [&] { copies.resize(1); });
    BOOST_TEST(has_work());
    BOOST_TEST(copies.size() == 1U);
    copies.clear();
    BOOST_TEST(!has_work());
}

BOOST_AUTO_TEST_SUITE_END()
