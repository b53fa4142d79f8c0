// What programs come to rely on in Asio's scheduler, though it is not promised. Each case runs on both pools.

#include "support/socket_pair.hpp"
#include "support/support.hpp"

#include <sluice/thread_pool.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/defer.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>

#include "support/plain_adaptor.hpp"

using namespace test;

BOOST_AUTO_TEST_SUITE(swap_order)

using pools = std::tuple<asio::thread_pool, sluice::thread_pool>;

// On Windows a thread of Asio's passes completions to either pool, so they are not in order with its posts. Nor does
// the pool know of an operation whose executor tracks no work.
#ifdef BOOST_ASIO_HAS_IOCP
constexpr bool pool_does_its_io = false;
#else
constexpr bool pool_does_its_io = true;
#endif

void check_order(std::vector<int> seen, const std::vector<int>& expected) {
    if (!pool_does_its_io)
        std::ranges::sort(seen);
    BOOST_TEST(seen == expected, boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(tasks_may_wait_for_their_turn_to_write, Pool, pools) {
    std::mutex mutex;
    std::condition_variable changed;
    int turn = 0;
    Pool pool(4);
    const blocker hold;
    for (int i = 0; i < 4; ++i)
        asio::post(pool, hold.task());
    for (int i = 0; i < 1000; ++i) {
        asio::post(pool, [&, i] {
            std::unique_lock lock(mutex);
            changed.wait(lock, [&] { return turn == i; });
            ++turn;
            changed.notify_all();
        });
    }
    hold.release();
    pool.join();
    BOOST_CHECK_EQUAL(turn, 1000);
}

// One thread is held, so that none can be preempted with a strand's handlers in its hands.
BOOST_AUTO_TEST_CASE_TEMPLATE(a_publisher_that_yields_lets_its_subscribers_catch_up, Pool, pools) {
    int pending = 0;
    int peak = 0;
    Pool pool(2);
    const blocker hold;
    asio::post(pool, hold.task());
    hold.await_started();
    std::vector<asio::any_io_executor> subscribers;
    while (subscribers.size() < 500)
        subscribers.emplace_back(asio::make_strand(pool));
    const auto publish = [&]() -> asio::awaitable<void> {
        for (int message = 0; message < 20; ++message) {
            for (const auto& subscriber : subscribers) {
                peak = std::max(peak, ++pending);
                asio::post(subscriber, [&] { --pending; });
            }
            co_await asio::post(pool, asio::use_awaitable);
        }
    };
    asio::co_spawn(pool, publish, asio::use_future).get();
    hold.release();
    pool.join();
    BOOST_CHECK_EQUAL(peak, 500);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(jobs_that_post_themselves_again_get_even_shares, Pool, pools) {
    std::vector<int> turns(2000);
    int total = 0;
    Pool pool(2);
    const blocker hold;
    asio::post(pool, hold.task());
    hold.await_started();
    const std::function<void(std::size_t)> post_job = [&](std::size_t job) {
        asio::post(pool, [&, job] {
            if (total == 20'000)
                return hold.release();
            ++total, ++turns[job];
            post_job(job);
        });
    };
    asio::post(pool, [&] {
        for (std::size_t job = 0; job < turns.size(); ++job)
            post_job(job);
    });
    pool.join();
    BOOST_CHECK_EQUAL(std::ranges::min(turns), 10);
    BOOST_CHECK_EQUAL(std::ranges::max(turns), 10);
}

// The idiom: close an object, then post what frees the state that its handlers use.
BOOST_AUTO_TEST_CASE_TEMPLATE(a_cancelled_operation_completes_before_a_later_post, Pool, pools) {
    for (int round = 0; round < 50; ++round) {
        journal<int> order;
        Pool pool(1);
        asio::post(pool, asio::use_future).get(); // the thread goes to sleep as the first I/O object is made
        asio::steady_timer timer(pool, 1h);
        timer.async_wait([&](error_code) { order.add(2); });
        asio::post(pool, order.adding(1));
        timer.cancel();
        asio::post(pool, order.adding(3));

        paired_socket a(pool);
        paired_socket b(pool);
        connect_sockets(a, b);
        a.async_wait(paired_socket::wait_read, [&](error_code) { order.add(4); });
        a.close();
        asio::post(pool, order.adding(5));
        pool.join();
        check_order(order.items(), {1, 2, 3, 4, 5});
    }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_handler_may_block_on_an_operation_that_it_began, Pool, pools) {
    Pool pool(2);
    paired_socket a(pool);
    paired_socket b(pool);
    connect_sockets(a, b);
    const auto write = [&] { return a.async_write_some(asio::buffer("x", 1), asio::use_future).get(); };
    BOOST_CHECK_EQUAL(asio::post(pool, asio::use_future(write)).get(), 1U);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_deferred_function_waits_for_its_caller_to_return, Pool, pools) {
    journal<int> order;
    Pool pool(2);
    asio::post(pool, [&] {
        asio::defer(pool, order.adding(2));
        asio::post(pool, asio::use_future).get(); // the other thread has been through the queue
        order.add(1);
    });
    pool.join();
    CHECK_ITEMS(order.items(), 1, 2);
}

// The threads are still starting, so they are looking for work when the pool stops.
BOOST_AUTO_TEST_CASE_TEMPLATE(what_is_posted_after_stop_never_runs, Pool, pools) {
    const probe p;
    for (int round = 0; round < 300; ++round) {
        Pool pool(3);
        pool.stop();
        asio::post(pool, p.task());
        pool.join();
        BOOST_REQUIRE(!p.released());
    }
    BOOST_CHECK_EQUAL(p.runs(), 0);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_completion_may_dispatch_inline, Pool, pools) {
    journal<int> order;
    Pool pool(1);
    asio::steady_timer timer(pool, 0s);
    timer.async_wait(asio::bind_executor(asio::system_executor(), [&](error_code) {
        asio::dispatch(pool, order.adding(1));
        asio::dispatch(pool, order.adding(2));
        order.add(3);
    }));
    pool.join();
    check_order(order.items(), {1, 2, 3});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_timer_on_a_users_adaptor_fires_and_holds_off_join, Pool, pools) {
    Pool pool(2);
    asio::steady_timer timer(plain_adaptor(pool.get_executor()), 1ms);
    timer.async_wait(asio::use_future).get();
    std::atomic<bool> fired{false};
    timer.expires_after(5ms);
    timer.async_wait([&](error_code) { fired = true; });
    await([&] { return pool_does_its_io || fired; });
    pool.join();
    BOOST_CHECK(fired);
}

// A resolver is the one I/O object that does not use epoll. The address is numeric, so nothing is looked up.
BOOST_AUTO_TEST_CASE_TEMPLATE(a_resolver_on_a_users_adaptor_completes, Pool, pools) {
    Pool pool(1);
    asio::ip::tcp::resolver resolver(plain_adaptor(pool.get_executor()));
    std::atomic<std::size_t> found{0};
    resolver.async_resolve("127.0.0.1", "80", asio::ip::resolver_base::numeric_host,
                           [&](error_code, const auto& results) { found = results.size(); });
    await([&] { return pool_does_its_io || found > 0; });
    pool.join();
    BOOST_CHECK_EQUAL(found.load(), 1U);
}

// Run by the next case, in a process of its own.
BOOST_AUTO_TEST_CASE(exits_in_a_strand, *boost::unit_test::disabled()) {
    static sluice::thread_pool pool(2);
    event posted;
    asio::post(asio::make_strand(pool), [&] {
        posted.wait();
        std::exit(42); // NOLINT(concurrency-mt-unsafe)
    });
    posted.set();
    event().wait();
}

BOOST_AUTO_TEST_CASE(exit_in_a_strand_of_a_static_pool_exits) {
    const std::string self = boost::unit_test::framework::master_test_suite().argv[0];
    BOOST_CHECK_EQUAL(run_program({self, "--run_test=swap_order/exits_in_a_strand", "--log_level=nothing"}), 42);
}

BOOST_AUTO_TEST_SUITE_END()
