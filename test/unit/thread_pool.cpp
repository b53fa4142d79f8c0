// What thread_pool adds to Asio's, and the fairness of both pools.

#include "support/support.hpp"

#include <sluice/submit.hpp>

#include <boost/asio/steady_timer.hpp>

using namespace test;

BOOST_AUTO_TEST_SUITE(thread_pool)

BOOST_AUTO_TEST_CASE(wait_idle_ignores_io_and_leaves_the_pool_usable) {
    std::atomic<int> errors{0};
    sluice::thread_pool pool(3, "calc", count_into(errors));
    asio::steady_timer timer(pool, 1h);
    timer.async_wait([](error_code) {});
    const probe p;
    for (int round = 1; round <= 200; ++round) {
        asio::post(pool, [&] { asio::post(pool, p.task()); });
        pool.wait_idle();
        BOOST_REQUIRE_EQUAL(p.runs(), round);
    }
    asio::post(pool, explode);
    asio::post(pool, [&] { asio::dispatch(pool, explode); });
    pool.wait_idle();
    const sluice::statistics s = pool.stats();
    BOOST_CHECK(errors == 2 && s.failed == 1 && s.completed == 402 && s.submitted == 402 && adds_up(s));
    BOOST_CHECK(s.threads == 3 && s.largest_threads == 3 && pool.name() == "calc");
}

BOOST_AUTO_TEST_CASE(bad_arguments) {
    CHECK_INVALID(sluice::thread_pool(-1), "threads");
    BOOST_CHECK_THROW(sluice::thread_pool(1ULL << 31), std::out_of_range);
    BOOST_CHECK_THROW(sluice::thread_pool(1'000'000'000), std::system_error);
    sluice::thread_pool pool(1);
    CHECK_INVALID(asio::post(pool, std::function<void()>()), "empty");
}

BOOST_AUTO_TEST_CASE(an_attached_thread_is_counted_and_steals) {
    sluice::thread_pool pool(2);
    const blocker hold;
    const probe p;
    asio::post(pool, hold.task());
    hold.await_started();
    asio::post(pool, [&] { asio::post(pool, p.task()), hold.task()(); });
    hold.await_started(2);
    std::thread helper([&] { pool.attach(); });
    await([&] { return p.runs() == 1; });
    BOOST_CHECK_EQUAL(pool.stats().threads, 3U);
    hold.release();
    pool.join();
    helper.join();
    BOOST_CHECK(pool.stats().completed == 3 && pool.stats().largest_threads == 3 && pool.stats().threads == 0);
}

BOOST_AUTO_TEST_CASE(a_deep_tree_and_a_wide_fan_lose_nothing) {
    sluice::thread_pool pool(3);
    std::atomic<int> leaves{0};
    const std::function<void(int, int)> grow = [&](int depth, int width) {
        leaves += depth == 0;
        for (int i = 0; depth > 0 && i < width; ++i)
            asio::post(pool, [&grow, depth, width] { grow(depth - 1, width); });
    };
    asio::post(pool, [&] { grow(15, 2), grow(1, 5000); });
    pool.join();
    BOOST_CHECK_EQUAL(leaves, 32768 + 5000);
    BOOST_CHECK(adds_up(pool.stats()) && pool.stats().queued == 0);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(fairness)

struct service_of : sluice::executor_service {
    explicit service_of(int threads) : executor_service(sluice::options::fixed(threads)) {}
};
using pools = std::tuple<sluice::thread_pool, service_of>;

template <class Executor>
struct reposter {
    void operator()() const {
        if (!*done)
            asio::post(executor, *this);
    }
    Executor executor;
    std::atomic<bool>* done;
};

template <class Executor>
void repost_until(std::atomic<bool>& done, const Executor& executor, int chains = 1) {
    for (int i = 0; i < chains; ++i)
        asio::post(executor, reposter<Executor>{executor, &done});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(what_a_blocked_worker_posted_or_fetched_is_reachable, Pool, pools) {
    for (const int rival_chains : {0, 1, 1000}) {
        std::atomic<bool> done{false};
        const probe p;
        Pool pool(2);
        const blocker gate;
        const blocker hold;
        asio::post(pool, gate.task());
        asio::post(pool, gate.task());
        gate.await_started(2);
        // Whoever fetches the first of these takes a batch of the others with it.
        asio::post(pool, [&] { asio::post(pool, p.task()), hold.task()(); });
        for (int i = 0; i < 100; ++i)
            asio::post(pool, p.task());
        repost_until(done, pool.get_executor(), rival_chains);
        gate.release();
        await([&] { return p.runs() == 101; });
        done = true;
        hold.release();
        pool.wait_idle();
        BOOST_CHECK(p.released());
    }
}

BOOST_AUTO_TEST_CASE(a_stream_of_outside_posts_does_not_hide_a_blocked_workers_child) {
    sluice::thread_pool pool(2);
    const blocker hold;
    const probe child;
    std::atomic<int> posted{0};
    // Each one ends only when its successor is in the inbox, so the worker is never without outside work.
    const auto link = [&](int n) { return [&, n] { await([&] { return posted > n || child.runs() > 0; }); }; };
    event go;
    asio::post(pool, [&] { go.wait(), asio::post(pool, child.task()), hold.task()(); });
    await([&] { return pool.stats().active == 1; });
    for (int n = 1; child.runs() == 0; ++n) {
        asio::post(pool, link(n));
        posted = n;
        await([&] { return pool.stats().queued <= (n > 1 ? 1U : 0U) || child.runs() > 0; });
        go.set();
    }
    hold.release();
    pool.wait_idle();
    BOOST_CHECK_EQUAL(child.runs(), 1);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(reposting_starves_neither_outside_posts_nor_io, Pool, pools) {
    for (const int threads : {1, 2}) {
        std::atomic<bool> done{false};
        Pool pool(threads);
        repost_until(done, pool.get_executor(), 600);
        repost_until(done, asio::any_io_executor(pool.get_executor()), 4); // on a service, continuations
        event posted;
        event fired;
        asio::post(pool, [&] { posted.set(); });
        asio::steady_timer timer(pool, 1ms);
        timer.async_wait([&](error_code) { fired.set(); });
        BOOST_CHECK(posted.wait() && fired.wait());
        done = true;
        pool.wait_idle();
    }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_blocked_io_handler_does_not_hold_up_io, Pool, pools) {
    Pool pool(2);
    const blocker hold;
    asio::steady_timer first(pool, 1ms);
    first.async_wait([&](error_code) { hold.task()(); });
    asio::post(pool, nothing); // a service needs a reason to start its second worker
    hold.await_started();
    asio::steady_timer second(pool, 1ms);
    event fired;
    second.async_wait([&](error_code) { fired.set(); });
    BOOST_CHECK(fired.wait());
    hold.release();
    pool.wait_idle();
}

BOOST_AUTO_TEST_CASE_TEMPLATE(every_worker_is_woken_for_a_burst, Pool, pools) {
    Pool pool(8);
    for (int round = 0; round < 100; ++round) {
        const blocker hold;
        for (int i = 0; i < 8; ++i)
            asio::post(pool, hold.task());
        hold.await_started(8);
        hold.release();
        pool.wait_idle();
    }
    BOOST_CHECK_EQUAL(pool.stats().completed, 800U);
}

BOOST_AUTO_TEST_SUITE_END()
