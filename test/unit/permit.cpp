#include "support/polled_loop.hpp"
#include "support/support.hpp"

#include <sluice/limiter.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>

BOOST_FIXTURE_TEST_SUITE(permit_tests, test::polled_loop)

using namespace test;
using sluice::limiter;
using sluice::permit;

static_assert(!std::copyable<permit> && std::is_nothrow_move_assignable_v<permit>);
static_assert(!std::is_convertible_v<permit, bool>);

// One call of async_acquire, and what came of it.
struct acquire {
    explicit acquire(limiter& l, const sluice::task_options& settings = {}) {
        l.async_acquire(settings, asio::bind_cancellation_slot(signal.slot(), [this](error_code e, permit p) {
                            is_done = true;
                            error = e;
                            held = std::move(p);
                        }));
    }

    void cancel() { signal.emit(asio::cancellation_type::total); }

    asio::cancellation_signal signal;
    bool is_done = false;
    error_code error;
    permit held;
};

BOOST_AUTO_TEST_CASE(a_permit_is_a_task_until_it_is_released) {
    limiter l(io, {.limit = 2});
    permit first = l.try_acquire();
    permit second = l.try_acquire();
    BOOST_TEST(!l.try_acquire());
    BOOST_TEST(l.stats().active == 2U);
    BOOST_TEST(l.stats().rejected == 1U);
    first = std::move(second);
    BOOST_TEST(l.stats().active == 1U);
    first.release();
    first.release();
    BOOST_TEST(!first);
    BOOST_TEST(!first.get_stop_token().stop_possible());
    BOOST_TEST(l.stats().completed == 2U);
    BOOST_TEST(adds_up(l.stats()));
}

BOOST_AUTO_TEST_CASE(acquires_wait_in_the_same_queue_as_tasks) {
    limiter l(io);
    acquire first(l);
    BOOST_TEST(!first.is_done);
    const auto task = l.submit(nothing);
    const acquire last(l);
    BOOST_TEST(has_work());
    BOOST_TEST(l.stats().queued == 2U);
    BOOST_TEST(!task.is_done());
    std::jthread([&] { first.held.release(); }).join();
    BOOST_TEST(!l.try_acquire());
    BOOST_TEST(!has_work());
    BOOST_TEST(task.is_done());
    BOOST_TEST(!!last.held);
}

BOOST_AUTO_TEST_CASE(an_acquire_fails_with_its_reason_and_never_calls_the_handler) {
    int refusals = 0;
    limiter l(io, {.queue = sluice::queue::bounded(4), .on_reject = [&](sluice::task, error_code) { ++refusals; }},
              clock);
    const permit held = l.try_acquire();
    const acquire evicted(l);
    const acquire expired(l, {.start_within = 1s});
    acquire cancelled(l);
    const acquire drained(l);
    const acquire refused(l);
    l.evict_oldest();
    clock.advance(1s);
    cancelled.cancel();
    BOOST_TEST(l.shutdown_now().empty());
    const acquire late(l);
    poll();
    BOOST_TEST(evicted.error == error_code(errc::evicted));
    BOOST_TEST(expired.error == error_code(errc::expired));
    BOOST_TEST(cancelled.error == error_code(asio::error::operation_aborted));
    BOOST_TEST(drained.error == error_code(errc::shut_down));
    BOOST_TEST(refused.error == error_code(errc::queue_full));
    BOOST_TEST(late.error == error_code(errc::shut_down));
    BOOST_TEST(refusals == 0);
    BOOST_TEST(adds_up(l.stats()));
}

BOOST_AUTO_TEST_CASE(an_acquire_is_shed_like_a_task) {
    limiter l(io, {.shed = sluice::shedding{5ms, 100ms}}, clock);
    const permit held = l.try_acquire();
    const acquire stale(l);
    advance(1s);
    BOOST_TEST(stale.error == error_code(errc::expired));
    BOOST_TEST(!has_work());
}

BOOST_AUTO_TEST_CASE(a_stop_request_leaves_the_slot_held) {
    limiter l(io, {.limit = 3}, clock);
    permit held[] = {l.try_acquire({.timeout = 1s}), l.try_acquire({.timeout = 1h}), l.try_acquire()};
    const auto stopped = [&] {
        return std::ranges::count_if(held, [](const permit& p) { return p.get_stop_token().stop_requested(); });
    };
    BOOST_TEST(stopped() == 0);
    clock.advance(1s);
    BOOST_TEST(stopped() == 1);
    l.shutdown_now();
    BOOST_TEST(stopped() == 3);
    BOOST_TEST(l.stats().active == 3U);
    for (permit& p : held)
        p.release();
    BOOST_TEST(l.is_terminated());
    BOOST_TEST(l.stats().timed_out == 1U);
}

BOOST_AUTO_TEST_CASE(a_permit_may_outlive_the_limiter_and_its_context) {
    permit held;
    {
        asio::io_context doomed;
        held = limiter(doomed, {.rate = sluice::rate{1, 1s}, .timings = true}).try_acquire();
    }
    BOOST_TEST(held.get_stop_token().stop_requested());
}

BOOST_AUTO_TEST_CASE(a_cancel_that_races_with_the_grant_leaks_no_slot) {
    limiter l(io);
    for (int round = 0; round < 200; ++round) {
        permit held = l.try_acquire();
        BOOST_TEST_REQUIRE(!!held);
        acquire waiting(l);
        race([&] { held.release(); }, [&] { waiting.cancel(); });
        poll();
        BOOST_TEST_REQUIRE(waiting.is_done);
        BOOST_TEST_REQUIRE(!waiting.held == waiting.error.failed());
    }
    BOOST_TEST(l.stats().active == 0U);
    BOOST_TEST(adds_up(l.stats()));
}

BOOST_AUTO_TEST_CASE(permits_exclude_each_other_across_threads) {
    limiter l(io);
    int total = 0;
    const auto add = [&]() -> asio::awaitable<void> {
        for (int i = 0; i < 200; ++i) {
            const permit held = co_await l.async_acquire();
            const int before = total;
            co_await asio::post(io, asio::use_awaitable);
            total = before + 1;
        }
    };
    for (int i = 0; i < 4; ++i)
        asio::co_spawn(io, add(), asio::detached);
    const auto run = [&] { io.run(); };
    race(run, run, run);
    BOOST_TEST(total == 800);
}

BOOST_AUTO_TEST_CASE(a_permit_that_was_granted_in_time_does_not_expire) {
    limiter l(io, {}, clock);
    acquire granted(l, {.label = "granted", .start_within = 1s});
    granted.cancel();
    advance(2s);
    BOOST_TEST(!granted.error);
    BOOST_TEST(!granted.held.get_stop_token().stop_requested());
    BOOST_TEST(l.stats().active == 1U);
    granted.held.release();
    BOOST_TEST(l.stats().completed == 1U);
    BOOST_TEST(adds_up(l.stats()));
}

BOOST_AUTO_TEST_CASE(a_permit_whose_handler_never_runs_is_released) {
    limiter l(io);
    {
        asio::io_context never_run;
        l.async_acquire(asio::bind_executor(never_run, [](error_code, permit) {}));
        BOOST_TEST(!l.try_acquire());
    }
    BOOST_TEST(static_cast<bool>(l.try_acquire()));
}

BOOST_AUTO_TEST_SUITE_END()
