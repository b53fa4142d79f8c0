#include "support/coroutines.hpp"
#include "support/polled_loop.hpp"

#include <sluice/limiter.hpp>
#include <sluice/prometheus.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>

#include <set>

using namespace test;
using sluice::limiter;
using sluice::retrier;

struct flaky_backend : polled_loop {
    // Fails until its `nth` call.
    std::function<int()> succeeding_at(int nth) {
        return [this, nth] {
            calls.push_back(clock.now());
            return std::ssize(calls) >= nth ? 42 : (explode(), 0);
        };
    }

    coroutine<int> hanging() {
        return [this]() -> asio::awaitable<int> {
            calls.push_back(clock.now());
            co_await suspend_for();
            co_return 0;
        };
    }

    void settle(sluice::duration step = 1ms) {
        while (has_work())
            clock.advance(step);
    }

    std::vector<std::chrono::steady_clock::time_point> calls;
    std::atomic<int> errors{0};
    limiter l{io, {.queue = sluice::queue::handoff(), .on_error = count_into(errors)}, clock};
    const sluice::retry_options patient{.backoff = 1000h, .max_backoff = 1000h};
};

BOOST_FIXTURE_TEST_SUITE(retries, flaky_backend)

BOOST_AUTO_TEST_CASE(the_outcome_is_that_of_the_last_attempt) {
    retrier retry(l, {.name = "a\"b"});
    const auto third = retry.try_submit(succeeding_at(3));
    settle();
    BOOST_TEST(third.get() == 42);
    const auto never = retry.try_submit(succeeding_at(100));
    settle();
    BOOST_CHECK_THROW(never.get(), boom);
    BOOST_TEST((calls.size() == 6 && l.stats().completed == 6 && errors == 0));
    BOOST_TEST((retry.stats().calls == 2 && retry.stats().retries == 4 && retry.stats().out_of_budget == 0));
    BOOST_TEST(sluice::prometheus_text(l, retry).find("retries_total{retrier=\"a\\\"b\"} 4") != std::string::npos);

    retry.try_submit(succeeding_at(100));
    settle();
    BOOST_TEST(errors == 1); // nobody read it
}

BOOST_AUTO_TEST_CASE(pauses_are_random_and_double_up_to_the_most) {
    retrier retry(l, {.attempts = 5, .backoff = 8ms, .max_backoff = 40ms, .budget = 4});
    std::array<std::set<std::chrono::nanoseconds>, 4> pauses;
    for (int round = 0; round < 60; ++round, calls.clear()) {
        retry.try_submit(succeeding_at(5));
        settle();
        for (std::size_t i = 0; i < pauses.size(); ++i)
            pauses[i].insert(calls.at(i + 1) - calls[i]);
    }
    const std::array longest{8ms, 16ms, 32ms, 40ms};
    for (std::size_t i = 0; i < pauses.size(); ++i)
        BOOST_TEST((*pauses[i].begin() <= longest[i] / 2 && *pauses[i].rbegin() > longest[i] / 2 &&
                    *pauses[i].rbegin() <= longest[i]));
}

BOOST_AUTO_TEST_CASE(the_budget_keeps_retries_to_a_share_of_the_calls) {
    retrier retry(l, {.attempts = 10, .backoff = 0s});
    const auto fail = [&](int times) {
        for (int i = 0; i < times; ++i) {
            retry.try_submit(succeeding_at(1'000'000));
            poll();
        }
    };
    fail(300);
    BOOST_TEST((calls.size() == 340 && retry.stats().out_of_budget == 299));
    advance(10s);
    fail(1);
    BOOST_TEST(retry.stats().retries == 49U);
}

BOOST_AUTO_TEST_CASE(a_refusal_is_never_retried) {
    retrier retry(l, patient);
    const auto second_is_refused = retry.try_submit(succeeding_at(2));
    poll();
    const sluice::permit held = l.try_acquire(); // the pause holds no place
    CHECK_ERRC(retry.try_submit(succeeding_at(1)).get(), errc::queue_full);
    advance(1000h);
    BOOST_CHECK_THROW(second_is_refused.get(), boom);
    BOOST_TEST((calls.size() == 1 && l.stats().rejected == 2));
}

BOOST_AUTO_TEST_CASE(the_user_says_what_is_retried) {
    const std::function<int()> refused = []() -> int { throw sluice::rejected_error(errc::evicted); };
    const auto retries = [&](const std::function<int()>& f, std::function<bool(std::exception_ptr)> retry_if) {
        retrier retry(l, {.retry_if = std::move(retry_if)});
        const auto result = retry.try_submit(f);
        settle();
        BOOST_CHECK_THROW(result.get(), std::exception);
        return retry.stats().retries;
    };
    BOOST_TEST(retries(refused, {}) == 0U);
    BOOST_TEST(retries(refused, [](auto) { return true; }) == 2U);
    BOOST_TEST(retries(succeeding_at(100), [](auto) { return false; }) == 0U);
    BOOST_TEST(retries(succeeding_at(100), [](auto) -> bool { explode(); }) == 0U);
    BOOST_TEST(errors == 1);
}

BOOST_AUTO_TEST_CASE(the_timeout_covers_all_attempts) {
    retrier retry(l, {.attempts = 10, .backoff = 0s, .attempt_timeout = 100ms});
    const auto start = clock.now();
    const auto result = retry.try_submit({.timeout = 250ms}, hanging());
    settle();
    CHECK_ERRC(result.get(), errc::timed_out);
    CHECK_ITEMS(calls, start, start + 100ms, start + 200ms);
    BOOST_TEST(clock.now() == start + 250ms);
    BOOST_TEST(l.stats().timed_out == 3U);

    const auto unstarted = retry.try_submit(hanging());
    clock.advance(100ms);
    CHECK_ERRC(unstarted.get(), errc::timed_out);
    BOOST_TEST((!has_work() && calls.size() == 3));
}

BOOST_AUTO_TEST_CASE(a_callers_timeout_stops_a_retried_attempt_which_has_then_timed_out) {
    limiter requests(io, {}, clock), backend(io, {.breaker = sluice::breaker{.min_calls = 2}}, clock);
    retrier retry(backend, {.attempts = 10, .backoff = 0s, .attempt_timeout = 100ms});
    const coroutine<int> handle = [&] { return retry.async_submit(hanging()); };
    const auto start = clock.now();
    const auto request = requests.submit({.timeout = 150ms}, handle);
    poll();
    advance(100ms);
    BOOST_TEST((backend.stats().active == 1 && !backend.stats().is_circuit_open));
    advance(50ms);
    CHECK_ERRC(request.get(0s), errc::timed_out);
    CHECK_ITEMS(calls, start, start + 100ms);
    BOOST_TEST((!has_work() && retry.stats().retries == 1));
    BOOST_TEST(backend.stats().is_circuit_open);
}

BOOST_AUTO_TEST_CASE(a_callers_timeout_ends_a_pause) {
    limiter requests(io, {}, clock);
    retrier retry(l, patient);
    const coroutine<int> handle = [&] { return retry.async_submit(succeeding_at(2)); };
    const auto request = requests.submit({.timeout = 1ns}, handle);
    BOOST_TEST((has_work() && calls.size() == 1));
    advance(1ns);
    CHECK_ERRC(request.get(0s), errc::timed_out);
    BOOST_TEST((!has_work() && calls.size() == 1 && errors == 0));
}

BOOST_AUTO_TEST_CASE(no_pause_is_begun_that_would_outlast_the_timeout) {
    const auto result = retrier(l, {.backoff = 1'000'000h, .max_backoff = sluice::duration::never()})
                            .try_submit({.timeout = 1ms}, succeeding_at(2));
    BOOST_TEST(!has_work());
    BOOST_CHECK_THROW(result.get(), boom);
}

BOOST_AUTO_TEST_CASE(an_attempt_that_will_not_stop_holds_up_the_next_but_not_the_future) {
    limiter wide(io, {.limit = 10}, clock);
    const suspender stubborn;
    const auto first = retrier(wide, {.attempt_timeout = 1s}).try_submit({.timeout = 1min}, stubborn.task(true));
    const auto only = retrier(wide, {.attempts = 1, .attempt_timeout = 1s}).try_submit(stubborn.task(true));
    poll();
    advance(30s);
    BOOST_TEST((stubborn.started() == 2 && !first.is_done()));
    CHECK_ERRC(only.get(), errc::timed_out);
    advance(30s);
    CHECK_ERRC(first.get(), errc::timed_out);
    stubborn.release();
    BOOST_TEST((!has_work() && stubborn.started() == 2 && stubborn.has_no_tasks()));
}

BOOST_AUTO_TEST_CASE(a_cancel_ends_a_pause_or_an_attempt) {
    retrier retry(l, patient);
    for (const bool interrupts : {false, true}) {
        const auto pausing = retry.try_submit(succeeding_at(100));
        BOOST_TEST(has_work());
        BOOST_TEST((pausing.cancel(interrupts) && !has_work()));
        BOOST_TEST((retry.try_submit(hanging()).cancel(interrupts) && !has_work()));
    }
    const auto running = retry.try_submit(hanging());
    poll();
    BOOST_TEST((running.cancel(false) && has_work()));
    BOOST_TEST((!running.cancel(true) && !has_work()));
    BOOST_TEST((calls.size() == 3 && errors == 0));
}

BOOST_AUTO_TEST_CASE(so_does_the_cancellation_of_an_operation) {
    retrier retry(l, patient);
    asio::cancellation_signal signal;
    std::vector<error_code> results;
    auto token = asio::bind_cancellation_slot(signal.slot(),
                                              [&](const std::exception_ptr& e, int) { results.push_back(code_of(e)); });
    retry.async_submit(succeeding_at(100), token);
    poll();
    signal.emit(asio::cancellation_type::total);
    poll();
    retry.async_submit({.label = "hangs"}, hanging(), token);
    poll();
    signal.emit(asio::cancellation_type::total);
    BOOST_TEST(has_work());
    signal.emit(asio::cancellation_type::terminal);
    BOOST_TEST(!has_work());
    CHECK_ITEMS(results, errc::cancelled, errc::cancelled);
}

BOOST_AUTO_TEST_CASE(a_shutdown_ends_a_pause_with_the_failure_before) {
    const auto result = retrier(l, patient).try_submit(succeeding_at(2));
    poll();
    l.shutdown();
    BOOST_CHECK_THROW(result.get(), boom);
    BOOST_TEST((!has_work() && l.is_terminated()));

    sluice::future<void> outlives_all;
    {
        sluice::executor_service s({.core_threads = 1});
        outlives_all = retrier(s, patient).try_submit(explode);
        await([&] { return s.stats().completed == 1; });
    }
    BOOST_CHECK_THROW(outlives_all.get(), boom);
}

BOOST_AUTO_TEST_CASE(join_waits_for_a_pause) {
    sluice::executor_service s({.core_threads = 1});
    sluice::thread_pool pool(1);
    limiter on_pool(pool);
    for (sluice::task_service* service : std::array<sluice::task_service*, 2>{&s, &on_pool}) {
        const auto result = retrier(*service, {.backoff = 2ms}).try_submit(succeeding_at(3));
        service->join();
        BOOST_TEST(result.get(0s) == 42);
        calls.clear();
    }
}

BOOST_AUTO_TEST_CASE(the_callable_is_judged_and_destroyed_on_the_executor) {
    sluice::thread_pool pool(1);
    limiter on_pool(pool);
    std::atomic<int> elsewhere{0};
    const auto note = [&] { elsewhere += !pool.get_executor().running_in_this_thread(); };
    retrier retry(on_pool, {.backoff = 20us, .budget = 10, .retry_if = [&](auto) { return note(), true; }});
    for (int i = 0; i < 100; ++i) {
        retry.try_submit([calls = 0, owned = on_destruction(note)]() mutable { ++calls < 3 ? explode() : void(); })
            .wait();
    }
    on_pool.join();
    BOOST_TEST(elsewhere == 0);
}

BOOST_AUTO_TEST_CASE(so_it_is_after_an_eviction_though_the_limiter_has_no_other_work) {
    bool is_destroyed_there = false;
    const auto note = [&] { is_destroyed_there = io.get_executor().running_in_this_thread(); };
    limiter queueing(io);
    const sluice::permit held = queueing.try_acquire();
    const auto result = retrier(queueing).try_submit([owned = on_destruction(note)] {});
    BOOST_TEST(queueing.evict_oldest().has_value());
    poll();
    BOOST_TEST((result.is_done() && is_destroyed_there));
}

BOOST_AUTO_TEST_CASE(a_worker_that_waits_runs_the_attempts_itself) {
    sluice::executor_service s(sluice::options::single());
    retrier retry(s, {.backoff = 1ms});
    BOOST_TEST(s.submit([&] { return retry.try_submit(succeeding_at(3)).get(); }).get() == 42);

    limiter on_strand(asio::make_strand(io));
    const auto waits = on_strand.submit([&] { retrier(on_strand).try_submit(nothing).get(); });
    poll();
    CHECK_ERRC(waits.get(), errc::would_deadlock);
}

BOOST_AUTO_TEST_CASE(each_attempt_has_the_options_the_time_and_the_context_of_the_call) {
    static thread_local int trace = 0;
    limiter front(io, {.context = sluice::carry([] { return trace; }, [](int t) { trace = t; })}, clock);
    limiter keyed(io, {.limit = 5, .rate_per_key = sluice::rate{1, 1s}}, clock);
    retrier retry(keyed, {.attempt_timeout = 1min});
    std::vector<std::pair<int, std::chrono::nanoseconds>> seen;
    const auto attempt = [&, owned = std::make_unique<int>()]() -> std::unique_ptr<int> {
        seen.emplace_back(std::exchange(trace, -1), sluice::this_task::time_left());
        return seen.size() == 2 ? std::make_unique<int>(7) : (explode(), nullptr);
    };
    trace = 5;
    const auto result = front.submit({.timeout = 10s}, [&]() -> asio::awaitable<int> {
        co_return *co_await retry.async_submit({.key = "k"}, std::cref(attempt));
    });
    trace = 0;
    settle(100ms);
    BOOST_TEST(result.get() == 7);
    CHECK_ITEMS(seen, {5, 10s}, {5, 9s});
}

BOOST_AUTO_TEST_CASE(a_bad_setting_is_named) {
    CHECK_INVALID(retrier(l, {.attempts = 0}), "attempts");
    CHECK_INVALID(retrier(l, {.backoff = -1s}), "backoff");
    CHECK_INVALID(retrier(l, {.max_backoff = -1s}), "max_backoff");
    CHECK_INVALID(retrier(l, {.attempt_timeout = 0s}), "attempt_timeout");
    CHECK_INVALID(retrier(l, {.budget = -0.1}), "budget");
    retrier retry(l);
    CHECK_INVALID(retry.try_submit({.priority = 1}, nothing), "priority");
    CHECK_INVALID(retry.try_submit(std::function<int()>()), "empty");
    BOOST_TEST(retry.stats().calls == 0U);
}

BOOST_AUTO_TEST_SUITE_END()
