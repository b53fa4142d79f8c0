// An exception that nobody reads is reported, whichever call gave its future.

#include "support/coroutines.hpp"
#include "support/hosts.hpp"
#include "support/polled_loop.hpp"

#include <sluice/sluice.hpp>

using namespace test;
using sluice::executor_service;

BOOST_AUTO_TEST_SUITE(unread_failures)

struct listener : polled_loop {
    // How many have been heard since the last call, once the service is at rest.
    int news() {
        s.wait_idle();
        return heard.exchange(0);
    }

    std::atomic<int> heard{0};
    sluice::scheduled_executor_service s{{.core_threads = 2, .on_error = count_into(heard)}};
    const std::function<void()> fails = explode;
};

asio::awaitable<void> explode_later() {
    co_await yield_once();
    explode();
}

BOOST_FIXTURE_TEST_CASE(every_call_of_a_service_reports_once, listener) {
    const std::function<void()> calls[] = {
        [&] { s.submit(fails); },
        [&] { s.try_submit(fails).wait(); },
        [&] { s.submit(fails, 1).share(); },
        [&] { s.submit(coroutine<>(explode_later)); },
        [&] { s.schedule(0s, fails).wait(); },
        [&] { s.schedule_at_fixed_rate(0s, 1h, fails).wait(); },
        [&] { s.invoke_all(std::vector{fails}); },
        [&] { sluice::completion_service<void>(s).submit(fails); },
        [&] { sluice::submit(s, fails); },
        [&] { sluice::submit(asio::make_strand(s), fails); },
        [&] { s.execute(sluice::package(fails).first); },
        [&] { s.submit(nothing).then(s, fails); },
        [&] { s.submit(fails).then(s, nothing).then(s, nothing); },
        [&] { s.submit(fails).recover(s, [](const std::exception_ptr&) { explode(); }); },
        [&] { s.submit(nothing).then(s, [&] { return s.submit(fails); }); },
        [&] { sluice::when_all(s.submit(nothing), s.submit(fails)); },
    };
    for (const auto& call : calls) {
        BOOST_TEST_INFO_SCOPE("call " << &call - calls);
        call();
        BOOST_TEST(news() == 1);
    }
}

BOOST_FIXTURE_TEST_CASE(what_has_been_read_refused_cancelled_or_passed_over_is_no_news, listener) {
    BOOST_CHECK_THROW(s.submit(fails).get(), boom);
    s.submit(fails).recover(s, [](const std::exception_ptr&) {});
    s.submit({.start_within = 0s}, fails);
    s.schedule(1h, fails).cancel();
    s.submit({.timeout = 1ms}, [] { sluice::blocking_queue<int>().take(); });
    s.submit({.timeout = 1ms}, coroutine<>([] { return suspend_for(); }));
    BOOST_TEST(news() == 0);

    s.invoke_any(
        std::vector<std::function<void()>>{fails, fails, [&] { await([&] { return s.stats().failed >= 2; }); }});
    std::vector<sluice::future<void>> attempts;
    attempts.push_back(s.submit(fails));
    attempts.back().wait();
    attempts.push_back(s.submit(nothing));
    sluice::when_any(std::move(attempts));
    BOOST_TEST(news() == 0);

    attempts.clear();
    attempts.push_back(s.submit(fails));
    attempts.push_back(s.submit(fails));
    sluice::when_any(std::move(attempts));
    BOOST_TEST(news() == 1);
}

BOOST_FIXTURE_TEST_CASE(a_packaged_task_reports_to_the_service_that_it_was_submitted_to, listener) {
    sluice::task function = sluice::package(fails).first;
    s.submit(std::move(function)).get();
    BOOST_TEST(news() == 1);
    sluice::task coroutine = sluice::package(explode_later).first;
    s.submit(std::move(coroutine)).get();
    BOOST_TEST(news() == 1);
}

BOOST_FIXTURE_TEST_CASE(a_failure_behind_a_cancellation_can_never_be_read, listener) {
    const blocker hold;
    const auto f = s.submit([stubborn = hold.task(true)] { stubborn(), explode(); });
    hold.await_started();
    f.cancel();
    CHECK_ERRC(f.get(), errc::cancelled);
    hold.release();
    BOOST_TEST(news() == 1);
}

BOOST_FIXTURE_TEST_CASE(a_group_reports_what_its_wait_does_not_throw, listener) {
    {
        sluice::task_group unawaited(s);
        unawaited.run(fails);
        s.wait_idle();
    }
    BOOST_TEST(news() == 1);

    sluice::task_group g(s);
    const blocker hold;
    for (int i = 0; i < 2; ++i)
        g.run([stubborn = hold.task(true)] { stubborn(), explode(); });
    hold.await_started(2);
    hold.release();
    BOOST_CHECK_THROW(g.wait(), boom);
    BOOST_TEST(news() == 1);
}

BOOST_FIXTURE_TEST_CASE(a_limiter_a_scheduler_and_their_continuations_report_to_their_own_hooks, listener) {
    std::atomic<int> unobserved{0};
    sluice::limiter l(io, {.on_error = count_into(heard)});
    sluice::limiter particular(io, {.on_error = count_into(heard), .on_unobserved = count_into(unobserved)});
    sluice::scheduler scheduler(clock, count_into(heard));
    l.submit(fails);
    l.submit(nothing).then(io, fails);
    particular.submit(fails);
    scheduler.schedule(1s, fails);
    advance(1s);
    BOOST_TEST(news() == 3);
    BOOST_TEST(unobserved == 1);
}

BOOST_FIXTURE_TEST_CASE(every_pool_reports_what_was_submitted_or_posted_to_it, listener) {
    for (const host::kind k : host::pools) {
        BOOST_TEST_INFO_SCOPE(host::name_of(k));
        const host pool(k, count_into(heard));
        sluice::submit(pool.executor, fails);
        sluice::submit(asio::make_strand(pool.executor), coroutine<>(explode_later));
        asio::post(pool.executor, sluice::package(fails).first);
        asio::post(pool.executor, sluice::task(explode_later));
        sluice::submit(io, nothing).then(pool.executor, fails);
        poll();
        await([&] { return heard == 5; });
        pool.flush();
        BOOST_TEST(news() == 5);
    }
}

BOOST_FIXTURE_TEST_CASE(with_no_hook_it_is_printed, listener) {
    const std::function<void()> cases[] = {
        [&] { executor_service({.name = "db"}).submit(fails); },
        [&] {
            sluice::thread_pool pool(1);
            sluice::submit(pool, fails);
            pool.join();
        },
        [&] { sluice::submit(io, fails), poll(); },
        [&] { sluice::package(fails).first(); },
        [&] { sluice::promise<int>().set_exception(std::make_exception_ptr(boom())); },
        [&] { // the future outlives the hook
            const auto f = executor_service({.on_error = count_into(heard)}).submit(fails);
        },
    };
    for (const auto& lose_one : cases) {
        BOOST_TEST_INFO_SCOPE("case " << &lose_one - cases);
        const std::string text = stderr_of(lose_one);
        BOOST_TEST(std::ranges::count(text, '\n') == 1);
        BOOST_TEST(text.find("\"boom\"") != text.npos);
    }
    BOOST_TEST(news() == 0);
}

BOOST_FIXTURE_TEST_CASE(a_limiter_calls_no_hook_after_its_destructor_though_a_task_is_under_way, listener) {
    const suspender stubborn;
    sluice::future<void> unread;
    {
        sluice::limiter l(io, {.limit = 2, .on_error = count_into(heard)});
        unread = l.submit(fails);
        l.execute(stubborn.task(true));
        poll();
    }
    BOOST_TEST(stderr_of([&] { unread = {}; }).find("\"boom\"") != std::string::npos);
    BOOST_TEST(news() == 0);
    stubborn.release();
    poll();
}

BOOST_AUTO_TEST_SUITE_END()
