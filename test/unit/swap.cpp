// One suite for asio::thread_pool and sluice::thread_pool: what passes on both is the meaning of "drop-in".

#include "support/support.hpp"

#include <sluice/thread_pool.hpp>

#include <boost/asio/bind_allocator.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/defer.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/asio/write.hpp>

#include "support/counting_allocator.hpp"

#include <numeric>

using namespace test;
namespace execution = asio::execution;
using asio::ip::tcp;

BOOST_AUTO_TEST_SUITE(swap_suite)

using pools = std::tuple<asio::thread_pool, sluice::thread_pool>;

BOOST_AUTO_TEST_CASE_TEMPLATE(join_waits_for_nested_work, Pool, pools) {
    std::atomic<int> runs{0};
    Pool pool;
    for (int i = 0; i < 1000; ++i)
        asio::post(pool, [&] { asio::defer(pool, [&] { asio::dispatch(pool.executor(), [&] { ++runs; }); }); });
    pool.join();
    pool.join();
    BOOST_CHECK_EQUAL(runs, 1000);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(one_thread_is_fifo, Pool, pools) {
    std::vector<int> order;
    std::vector<int> expected(2000);
    std::iota(expected.begin(), expected.end(), 0);
    Pool pool(1);
    const blocker hold;
    asio::post(pool, hold.task());
    for (int i = 0; i < 1000; ++i) {
        asio::post(pool, [&, i] {
            order.push_back(i);
            asio::post(pool, [&, i] { order.push_back(1000 + i); });
        });
    }
    hold.release();
    pool.wait();
    BOOST_CHECK_EQUAL_COLLECTIONS(order.begin(), order.end(), expected.begin(), expected.end());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(stop_leaves_the_rest_to_the_destructor, Pool, pools) {
    const probe p;
    {
        Pool pool(1);
        const blocker hold;
        asio::post(pool, hold.task());
        hold.await_started();
        asio::post(pool, p.task());
        pool.stop();
        hold.release();
        pool.join();
        asio::post(pool, p.task());
        BOOST_CHECK(!p.released());
    }
    BOOST_CHECK_EQUAL(p.runs(), 0);
    BOOST_CHECK(p.released());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(work_guards_and_timers_hold_off_join, Pool, pools) {
    Pool pool(2);
    auto guard = asio::make_work_guard(pool);
    bool fired = false;
    std::thread joiner([&] { pool.join(); });
    asio::steady_timer timer(pool, 5ms);
    timer.async_wait([&](error_code error) { fired = !error; });
    guard.reset();
    joiner.join();
    BOOST_CHECK(fired);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(an_attached_thread_works_until_stop, Pool, pools) {
    Pool pool(0);
    std::thread::id ran_on;
    std::size_t occupancy = 0;
    asio::post(pool, [&] {
        ran_on = std::this_thread::get_id();
        occupancy = asio::query(pool.get_executor(), execution::occupancy);
        pool.stop();
    });
    pool.attach();
    BOOST_CHECK_EQUAL(ran_on, std::this_thread::get_id());
    BOOST_CHECK_EQUAL(occupancy, 1U);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(properties, Pool, pools) {
    Pool pool(3);
    Pool other(1);
    const typename Pool::executor_type ex = pool.get_executor();
    static_assert(execution::is_executor<decltype(ex)>::value);
    static_assert(asio::is_executor<std::decay_t<decltype(ex)>>::value);
    static_assert(std::is_same_v<decltype(asio::query(ex, execution::context)), Pool&>);
    BOOST_CHECK_EQUAL(&asio::query(ex, execution::context), &pool);
    BOOST_CHECK_EQUAL(&ex.context(), &pool);
    BOOST_CHECK(&asio::query(asio::any_io_executor(ex), execution::context) == &pool);
    BOOST_CHECK_EQUAL(asio::query(ex, execution::occupancy), 3U);
    BOOST_CHECK(asio::query(ex, execution::mapping) == execution::mapping.thread);
    BOOST_CHECK(ex == pool.executor());
    BOOST_CHECK(ex != other.executor());
    BOOST_CHECK(ex != asio::require(ex, execution::blocking.never));

    const auto has = [&](auto property, auto value) {
        return asio::query(asio::require(ex, value), property) == value;
    };
    BOOST_CHECK(has(execution::blocking, execution::blocking.possibly));
    BOOST_CHECK(has(execution::blocking, execution::blocking.never));
    BOOST_CHECK(has(execution::blocking, execution::blocking.always));
    BOOST_CHECK(has(execution::relationship, execution::relationship.fork));
    BOOST_CHECK(has(execution::relationship, execution::relationship.continuation));
    BOOST_CHECK(has(execution::outstanding_work, execution::outstanding_work.tracked));
    BOOST_CHECK(has(execution::outstanding_work, execution::outstanding_work.untracked));
    BOOST_CHECK(asio::query(asio::require(ex, execution::allocator), execution::allocator) == std::allocator<void>());

    auto tracked = asio::require(ex, execution::outstanding_work.tracked);
    tracked = asio::require(other.get_executor(), execution::outstanding_work.tracked);
    pool.join(); // the assignment has moved the work
    BOOST_CHECK(&tracked.context() == &other);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(blocking_always_waits_and_runs_inline_on_a_worker, Pool, pools) {
    Pool pool(1);
    const auto always = asio::require(pool.get_executor(), execution::blocking.always);
    int steps = 0;
    always.execute([&] {
        steps += always.running_in_this_thread();
        always.execute([&] { steps *= 10; });
        ++steps;
    });
    BOOST_CHECK_EQUAL(steps, 11);
    BOOST_CHECK(!always.running_in_this_thread());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(networking_ts_members, Pool, pools) {
    journal<int> order;
    Pool pool(1);
    const auto ex = pool.get_executor();
    const std::allocator<void> a;
    ex.on_work_started();
    ex.dispatch(
        [&] {
            ex.post(order.adding(3), a);
            ex.defer(order.adding(4), a);
            ex.dispatch(order.adding(1), a);
            order.add(2);
            ex.on_work_finished();
        },
        a);
    pool.join();
    CHECK_ITEMS(order.items(), 1, 2, 3, 4);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_handlers_allocator_is_used_and_freed_before_the_call, Pool, pools) {
    allocation_count count;
    int live_in_call = -1;
    {
        Pool pool(1);
        const counting_allocator<void> allocator(count);
        asio::post(pool, asio::bind_allocator(allocator, [&] { live_in_call = count.live; }));
        pool.join();
        asio::post(pool, asio::bind_allocator(allocator, nothing));
    }
    BOOST_CHECK_EQUAL(count.total, 2);
    BOOST_CHECK_EQUAL(count.live, 0);
    BOOST_CHECK_EQUAL(live_in_call, 0);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(strands_serialise, Pool, pools) {
    Pool pool(4);
    const auto strand = asio::make_strand(pool);
    int unguarded = 0;
    for (int i = 0; i < 10'000; ++i)
        asio::post(pool, [&] { asio::dispatch(strand, [&] { ++unguarded; }); });
    pool.join();
    BOOST_CHECK_EQUAL(unguarded, 10'000);
}

asio::awaitable<std::string> read_five(tcp::acceptor& acceptor) {
    tcp::socket socket = co_await acceptor.async_accept(asio::use_awaitable);
    std::string text(5, ' ');
    co_await asio::async_read(socket, asio::buffer(text), asio::use_awaitable);
    co_return text;
}

BOOST_AUTO_TEST_CASE_TEMPLATE(sockets_coroutines_and_futures, Pool, pools) {
    Pool pool(2);
    tcp::acceptor acceptor(pool, {asio::ip::address_v4::loopback(), 0});
    const auto address = acceptor.local_endpoint();
    auto text = asio::co_spawn(pool, read_five(acceptor), asio::use_future);
    tcp::socket client(pool);
    client.async_connect(address, asio::use_future).get();
    asio::async_write(client, asio::buffer("hello", 5), asio::use_future).get();
    BOOST_CHECK_EQUAL(text.get(), "hello");
    BOOST_CHECK_EQUAL(asio::post(pool, asio::use_future([] { return 7; })).get(), 7);
    pool.join();
}

BOOST_AUTO_TEST_CASE_TEMPLATE(teardown_destroys_pending_io, Pool, pools) {
    const probe p;
    {
        struct derived : Pool {
            derived() : Pool(2) {}
        } pool;
        auto acceptor = std::make_shared<tcp::acceptor>(pool, tcp::endpoint(asio::ip::address_v4::loopback(), 0));
        acceptor->async_accept([acceptor, f = p.task()](error_code, tcp::socket) { f(); });
        auto timer = std::make_shared<asio::steady_timer>(asio::make_strand(pool), 1h);
        timer->async_wait([timer, f = p.task()](error_code) { f(); });
    }
    BOOST_CHECK_EQUAL(p.runs(), 0);
    BOOST_CHECK(p.released());
}

#if BOOST_VERSION >= 108900
BOOST_AUTO_TEST_CASE_TEMPLATE(allocator_and_service_maker_constructors, Pool, pools) {
    allocation_count count;
    const asio::config_from_string settings("sluice.answer=42");
    const auto answer = [](Pool&& pool) { return asio::config(pool).get("sluice", "answer", 0); };
    BOOST_CHECK_EQUAL(answer(Pool(1, settings)), 42);
    BOOST_CHECK_EQUAL(answer(Pool(std::allocator_arg, counting_allocator<void>(count), 1, settings)), 42);
    BOOST_CHECK_EQUAL(answer(Pool(std::allocator_arg, counting_allocator<void>(count), 1)), 0);
    BOOST_CHECK_EQUAL(answer(Pool(std::allocator_arg, counting_allocator<void>(count))), 0);
    BOOST_CHECK_GT(count.total, 0);
    BOOST_CHECK_EQUAL(count.live, 0);
}
#endif

BOOST_AUTO_TEST_SUITE_END()
