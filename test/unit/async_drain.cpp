#include "support/support.hpp"

#include <sluice/async_drain.hpp>
#include <sluice/limiter.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>

using namespace test;

BOOST_AUTO_TEST_SUITE(async_drain)

using reports = std::vector<sluice::drain_report>;

// Three limiters on a manual clock, each of which is kept busy by a permit.
struct chain {
    void drain(sluice::duration grace) {
        const auto keep = asio::bind_executor(io, [this](reports r) { result = std::move(r); });
        sluice::async_drain(grace, std::tie(front, middle, back), asio::bind_cancellation_slot(cancel.slot(), keep));
    }

    // One letter for each report: c if it is clean, and u if not.
    std::string outcome() {
        io.restart();
        io.poll();
        std::string letters;
        for (const sluice::drain_report& report : result)
            letters += report.clean ? 'c' : 'u';
        return letters;
    }

    reports result;
    asio::cancellation_signal cancel;
    sluice::manual_clock clock;
    asio::io_context io;
    sluice::limiter front{io, {}, clock};
    sluice::limiter middle{io, {}, clock};
    sluice::limiter back{io, {}, clock};
    sluice::permit in_front = front.try_acquire({.label = "front"});
    sluice::permit in_middle = middle.try_acquire({.label = "middle"});
    sluice::permit in_back = back.try_acquire({.label = "back"});
};

BOOST_FIXTURE_TEST_CASE(each_is_shut_down_when_the_one_before_has_terminated, chain) {
    drain(sluice::duration::never());
    BOOST_TEST(front.is_shutdown());
    BOOST_TEST(!middle.is_shutdown());
    in_front.release();
    BOOST_TEST(middle.is_shutdown());
    BOOST_TEST(!back.is_shutdown());
    in_middle.release();
    BOOST_TEST(outcome() == "");
    in_back.release();
    BOOST_TEST(outcome() == "ccc");
}

// The loop is not run meanwhile, so this also shows that the deadline does not depend on it.
BOOST_FIXTURE_TEST_CASE(one_deadline_serves_all_and_then_the_rest_are_stopped_at_once, chain) {
    const sluice::future<void> queued = back.submit(nothing);
    drain(5s);
    clock.advance(3s);
    in_front.release();
    clock.advance(2s - 1ns);
    BOOST_TEST(!in_middle.get_stop_token().stop_requested());
    BOOST_TEST(!back.is_shutdown());
    clock.advance(1ns);
    BOOST_TEST(in_middle.get_stop_token().stop_requested());
    BOOST_TEST(in_back.get_stop_token().stop_requested());
    CHECK_ERRC(queued.get(), errc::shut_down);
    BOOST_REQUIRE_EQUAL(outcome(), "cuu");
    CHECK_ITEMS(result[1].still_running, "middle");
    CHECK_ITEMS(result[2].still_running, "back");
    BOOST_TEST(result[1].dropped == 0U);
    BOOST_TEST(result[2].dropped == 1U);
}

BOOST_FIXTURE_TEST_CASE(with_no_grace_an_idle_service_is_still_clean, chain) {
    in_middle.release();
    drain(0s);
    BOOST_TEST(result.empty());
    BOOST_TEST(outcome() == "ucu");
}

BOOST_FIXTURE_TEST_CASE(a_cancel_drops_nothing_and_leaves_the_rest_running, chain) {
    drain(5s);
    in_front.release();
    cancel.emit(asio::cancellation_type::total);
    BOOST_REQUIRE_EQUAL(outcome(), "cuu");
    CHECK_ITEMS(result[2].still_running, "back");
    clock.advance(1h);
    BOOST_TEST(!in_middle.get_stop_token().stop_requested());
    in_middle.release();
    BOOST_TEST(middle.is_terminated());
    BOOST_TEST(!back.is_shutdown());
}

BOOST_AUTO_TEST_CASE(a_cancel_may_race_with_the_next_turn) {
    for (int round = 0; round < 200; ++round) {
        chain c;
        c.drain(5s);
        race([&] { c.in_front.release(); }, [&] { c.cancel.emit(asio::cancellation_type::terminal); });
        BOOST_REQUIRE_EQUAL(c.outcome().size(), 3U);
        BOOST_TEST(!c.back.is_shutdown());
    }
}

BOOST_FIXTURE_TEST_CASE(a_service_may_be_named_twice_or_be_destroyed_before_its_turn, chain) {
    auto gone = std::make_unique<sluice::limiter>(io);
    sluice::async_drain(5s, std::tie(front, *gone, front),
                        asio::bind_executor(io, [this](reports r) { result = std::move(r); }));
    gone.reset();
    in_front.release();
    BOOST_TEST(outcome() == "ccc");
}

BOOST_AUTO_TEST_CASE(a_session_can_still_use_the_service_behind_it) {
    asio::io_context io;
    sluice::limiter sessions(io);
    sluice::executor_service cpu({.core_threads = 1});
    sluice::future<int> session = sessions.submit([&]() -> asio::awaitable<int> {
        co_await sessions.async_await_shutdown();
        co_return co_await cpu.async_submit([] { return 42; });
    });
    reports result;
    const auto drain = [&]() -> asio::awaitable<void> {
        result = co_await sluice::async_drain(1h, std::tie(sessions, cpu));
    };
    asio::co_spawn(io, drain, asio::detached);
    io.run();
    BOOST_TEST(session.get() == 42);
    BOOST_REQUIRE_EQUAL(result.size(), 2U);
    BOOST_TEST(result[0].clean);
    BOOST_TEST(result[1].clean);
    BOOST_TEST(cpu.is_terminated());
}

BOOST_FIXTURE_TEST_CASE(a_deadline_that_has_passed_holds_for_a_service_on_another_clock, chain) {
    sluice::executor_service cpu({.core_threads = 1});
    const blocker busy;
    busy.occupy(cpu);
    sluice::async_drain(1h, std::tie(front, cpu),
                        asio::bind_executor(io, [this](reports r) { result = std::move(r); }));
    clock.advance(1h);
    cpu.await_termination();
    BOOST_TEST(busy.stopped() == 1);
    BOOST_TEST(outcome().size() == 2U);
}

BOOST_FIXTURE_TEST_CASE(it_refuses_to_complete_on_a_service_that_it_drains, chain) {
    sluice::executor_service cpu({.core_threads = 1});
    CHECK_ERRC(sluice::async_drain(1s, std::tie(front, cpu), asio::bind_executor(cpu, [](const reports&) {})),
               errc::would_deadlock);
    const auto from_inside = [&]() -> asio::awaitable<void> { co_await sluice::async_drain(1s, std::tie(front, cpu)); };
    CHECK_ERRC(cpu.submit(from_inside).get(), errc::would_deadlock);
    BOOST_TEST(!front.is_shutdown());
}

BOOST_AUTO_TEST_SUITE_END()
