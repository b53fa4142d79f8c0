#include "support/support.hpp"

#include <sluice/submit.hpp>

#include <boost/asio/io_context.hpp>

using namespace test;
using sluice::executor_service;

BOOST_AUTO_TEST_SUITE(futures)

BOOST_AUTO_TEST_CASE(results_of_every_kind) {
    executor_service s;
    int target = 0;
    auto reference = s.submit([&]() -> int& { return target; });
    BOOST_CHECK(&reference.get() == &target);
    const int& from_rvalue = std::move(reference).get();
    BOOST_CHECK(&from_rvalue == &target);
    auto text = s.submit([] { return std::string("again"); });
    static_assert(std::is_same_v<decltype(text.get()), std::string&> && !std::is_copy_constructible_v<decltype(text)>);
    BOOST_TEST(text.get() == "again");
    BOOST_TEST(&text.get() == &text.get(1h));
    const std::unique_ptr<int> owned =
        s.submit([p = std::make_unique<int>(5)]() mutable { return std::move(p); }).get(1h);
    BOOST_CHECK_EQUAL(*owned, 5);
    BOOST_CHECK_EQUAL(s.submit([&] { target = 1; }, 9).get() + target, 10);

    auto failed = s.submit(explode);
    BOOST_CHECK_THROW(failed.get(), boom);
    BOOST_CHECK_THROW(failed.get(), boom);
    BOOST_CHECK(failed.is_done());
    BOOST_CHECK(!failed.is_cancelled());
    BOOST_CHECK(!failed.error());
    BOOST_CHECK(!failed.cancel());
}

BOOST_AUTO_TEST_CASE(many_threads_share_one_outcome) {
    executor_service s;
    const blocker hold;
    auto f = s.submit([wait = hold.task()] { return wait(), 7; });
    const sluice::shared_future<int> shared = f.share();
    std::atomic<int> sum{0};
    const auto get = [&sum, shared] { sum += shared.get(); };
    race(get, get, get, [&] { hold.release(); });
    BOOST_TEST(sum == 21);
    BOOST_TEST(shared.get(0s) == 7);
    BOOST_CHECK(!f.valid());
    BOOST_CHECK_EXCEPTION(f.get(), std::future_error, mentions("moved from"));
    BOOST_CHECK_THROW(sluice::shared_future<int>().cancel(), std::future_error);
}

BOOST_AUTO_TEST_CASE(a_timed_wait_leaves_the_task_alone) {
    executor_service s;
    const blocker hold;
    auto f = s.submit(hold.task());
    CHECK_ERRC(f.get(1ms), errc::timed_out);
    BOOST_CHECK(!f.wait_for(0s));
    BOOST_CHECK(!f.wait_for(-1h));
    BOOST_CHECK(!f.is_done());
    hold.release();
    BOOST_CHECK(f.wait_for(std::chrono::hours::max()));
    BOOST_CHECK(!f.error());
    BOOST_TEST(hold.stopped() == 0);
}

BOOST_AUTO_TEST_CASE(cancel_while_running_settles_at_once_and_stops_only_if_asked) {
    for (const bool interrupt : {false, true}) {
        executor_service s({.core_threads = 1});
        const blocker hold;
        std::atomic<bool> stopped{false};
        auto f = s.submit(
            [&](const std::stop_token& stop) { return hold.task(true)(), stopped = stop.stop_requested(), 1; });
        auto next = s.submit([] { return sluice::this_task::get_stop_token().stop_requested(); });
        hold.await_started();
        BOOST_CHECK(f.cancel(interrupt));
        BOOST_CHECK(!f.cancel(false));
        BOOST_CHECK(f.is_cancelled());
        CHECK_ERRC(f.get(), errc::cancelled);
        hold.release();
        BOOST_CHECK(!next.get());
        BOOST_TEST(stopped == interrupt);
        BOOST_CHECK(f.is_cancelled());
        s.wait_idle();
        BOOST_TEST(s.stats().completed == 2);
        BOOST_TEST(s.stats().cancelled == 0);
    }
}

BOOST_AUTO_TEST_CASE(cancel_and_wait_outlasts_the_body) {
    executor_service s;
    event started;
    bool returned = false;
    auto f = s.submit([&] { started.set(), returned = !sluice::this_task::sleep_for(std::chrono::hours::max()); });
    started.wait();
    f.cancel(false);
    BOOST_CHECK(!f.cancel_and_wait());
    BOOST_CHECK(returned);
    BOOST_CHECK(sluice::this_task::sleep_for(1ms));
}

BOOST_AUTO_TEST_CASE(a_stop_request_ends_a_tasks_blocking_waits) {
    executor_service other;
    const blocker hold;
    const auto endless = other.submit(hold.task()).share();
    const auto settled = other.submit([] { return 1; }).share();
    const std::function<void()> waits[] = {[&] { endless.get(); }, [&] { endless.wait_for(1h); },
                                           [&] { other.wait_idle(); }, [&] { other.await_termination(); }};
    for (const auto& wait : waits) {
        executor_service s;
        event started;
        auto f = s.submit([&] { return started.set(), thrown_by(wait); });
        started.wait();
        s.shutdown_now();
        BOOST_TEST(f.get() == errc::cancelled);
        BOOST_CHECK(!endless.is_done());
    }
    hold.release();
    settled.wait();
    executor_service s;
    BOOST_CHECK_EQUAL(s.submit([&] { return s.shutdown_now(), settled.get(); }).get(), 1);
}

BOOST_AUTO_TEST_CASE(cancel_against_start_and_completion_has_one_outcome) {
    constexpr int races = 100'000;
    executor_service s({.core_threads = 2});
    std::atomic<int> bodies{0};
    int wrong = 0;
    int won = 0;
    for (int i = 0; i < races; ++i) {
        const auto ran = std::make_shared<bool>(false);
        auto f = s.submit([&bodies, ran, i] { return ++bodies, *ran = true, i; });
        for (int spin = i % 200; spin > 0 && !f.is_done(); --spin) {
        }
        const bool cancelled = f.cancel_and_wait();
        won += cancelled;
        wrong += ran.use_count() != 1 || f.is_cancelled() != cancelled || !(cancelled || (*ran && f.get() == i));
    }
    s.wait_idle();
    const sluice::statistics stats = s.stats();
    BOOST_CHECK_EQUAL(wrong, 0);
    BOOST_CHECK(std::cmp_equal(stats.completed, bodies.load()));
    BOOST_TEST(stats.completed + stats.cancelled == races);
    BOOST_CHECK(std::cmp_less_equal(stats.cancelled, won));
    BOOST_CHECK(adds_up(stats));
}

BOOST_AUTO_TEST_CASE(submit_on_any_executor) {
    sluice::future<int> dropped;
    {
        asio::io_context io;
        const probe p;
        auto value = sluice::submit(asio::make_strand(io), [] { return 3; });
        auto cancelled = sluice::submit(io, p.task());
        BOOST_CHECK(cancelled.cancel());
        BOOST_CHECK(p.released());
        io.run();
        BOOST_TEST(value.get() == 3);
        BOOST_TEST(p.runs() == 0);
        dropped = sluice::submit(asio::any_io_executor(io.get_executor()), [] { return 4; });
    }
    CHECK_ERRC(dropped.get(), errc::shut_down);

    executor_service s;
    s.shutdown();
    CHECK_ERRC(sluice::submit(s.get_executor(), nothing), errc::shut_down);
}

int fibonacci(const auto& executor, int n) {
    if (n < 2)
        return n;
    auto first = sluice::submit(executor, [&executor, n] { return fibonacci(executor, n - 1); });
    return fibonacci(executor, n - 2) + first.get();
}

BOOST_AUTO_TEST_CASE(a_task_runs_the_child_that_it_waits_for) {
    const auto check = [](const auto& executor) {
        BOOST_CHECK_EQUAL(sluice::submit(executor, [&] { return fibonacci(executor, 12); }).get(), 144);
    };
    for (const int threads : {1, 3}) {
        for (const auto& q : bounded_queues(1000)) {
            executor_service s({.core_threads = threads, .queue = q, .timings = true});
            check(s.get_executor());
            s.wait_idle();
            BOOST_TEST(s.stats().completed == 233);
            BOOST_TEST(s.timings()->run_time.samples() == 233);
            BOOST_CHECK(adds_up(s.stats()));
        }
        sluice::thread_pool pool(threads);
        check(pool.get_executor());
        check(asio::any_io_executor(pool.get_executor()));
    }
}

BOOST_AUTO_TEST_CASE(helping_runs_only_that_task_with_its_own_hooks_and_token) {
    journal<std::string> log;
    executor_service s({.core_threads = 1, .before_task = [&](std::string_view l) { log.add(std::string(l)); }});
    auto f = s.submit({.label = "parent"}, [&](const std::stop_token& parents) {
        s.submit({.label = "unrelated"}, nothing);
        auto child = s.submit({.label = "child"}, [&](const std::stop_token& own) { return own != parents; });
        const bool timed_wait_helped = child.wait_for(1ms);
        asio::dispatch(s, [&] { child.wait(); });
        return !timed_wait_helped && child.get();
    });
    BOOST_CHECK(f.get());
    s.wait_idle();
    CHECK_ITEMS(log.items(), "parent", "child", "unrelated");
}

BOOST_AUTO_TEST_CASE(a_continuation_does_not_help) {
    executor_service s({.core_threads = 1});
    std::promise<std::thread::id> waiter;
    sluice::shared_future<std::thread::id> child;
    asio::post(asio::make_strand(s), [&] {
        child = s.submit([] { return std::this_thread::get_id(); }).share();
        waiter.set_value(std::this_thread::get_id());
        child.wait();
    });
    const auto id = waiter.get_future().get();
    s.set_max_threads(2);
    s.set_core_threads(2);
    BOOST_CHECK(child.get() != id);
    s.wait_idle();
}

BOOST_AUTO_TEST_CASE(a_wait_that_can_never_end_throws) {
    executor_service s({.core_threads = 1});
    event known;
    sluice::shared_future<error_code> self;
    self =
        s.submit([&] { return known.wait(), s.submit([&] { return thrown_by([&] { self.wait(); }); }).get(); }).share();
    known.set();
    BOOST_CHECK(self.get() == errc::would_deadlock);
    CHECK_ERRC(s.submit([&] { s.wait_idle(); }).get(), errc::would_deadlock);
    CHECK_ERRC(s.submit([&] { s.await_termination(1s); }).get(), errc::would_deadlock);
    sluice::thread_pool pool(1);
    CHECK_ERRC(sluice::submit(pool, [&] { pool.join(); }).get(), errc::would_deadlock);
    CHECK_ERRC(sluice::submit(pool, [&] { pool.wait_idle(); }).get(), errc::would_deadlock);
}

BOOST_AUTO_TEST_CASE(futures_outlive_their_pool) {
    sluice::future<int> ran;
    sluice::future<void> handed_back;
    sluice::future<void> cancelled;
    std::vector<sluice::task> left;
    {
        executor_service s({.core_threads = 1});
        ran = s.submit([] { return 1; });
        const blocker hold;
        hold.occupy(s);
        handed_back = s.submit({.timeout = 1h}, nothing);
        cancelled = s.submit(nothing);
        left = s.shutdown_now();
    }
    BOOST_TEST(ran.get() == 1);
    BOOST_CHECK(cancelled.cancel());
    BOOST_CHECK(!handed_back.is_done());
    executor_service second({.core_threads = 1});
    for (sluice::task& t : left)
        second.execute(std::move(t));
    second.wait_idle();
    BOOST_CHECK(handed_back.is_done());
    BOOST_CHECK(!handed_back.error());
    BOOST_TEST(second.stats().cancelled == 1);
}

BOOST_AUTO_TEST_SUITE_END()
