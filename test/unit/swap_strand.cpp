// asio::strand over a pool's executor. Each case runs on both pools.

#include "support/support.hpp"

#include <sluice/thread_pool.hpp>

#include <boost/asio/bind_allocator.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/thread_pool.hpp>

#include "support/counting_allocator.hpp"

using namespace test;
namespace execution = asio::execution;

BOOST_AUTO_TEST_SUITE(swap_strand)

using pools = std::tuple<asio::thread_pool, sluice::thread_pool>;

BOOST_AUTO_TEST_CASE_TEMPLATE(members_and_properties, Pool, pools) {
    using inner = typename Pool::executor_type;
    using strand = asio::strand<inner>;
    static_assert(std::is_same_v<typename strand::inner_executor_type, inner>);
    static_assert(execution::is_executor<strand>::value);
    static_assert(asio::is_executor<strand>::value);
    static_assert(std::is_nothrow_move_constructible_v<strand>);
    static_assert(!std::is_convertible_v<inner, strand>);
    static_assert(!asio::can_require_v<strand, execution::blocking_t::always_t>);

    Pool pool(1);
    const strand s(pool.get_executor());
    BOOST_CHECK(s.get_inner_executor() == pool.get_executor());
    BOOST_CHECK_EQUAL(&s.context(), &pool);
    static_assert(std::is_same_v<decltype(asio::query(s, execution::context)), Pool&>);
    BOOST_CHECK_EQUAL(&asio::query(s, execution::context), &pool);
    BOOST_CHECK(s == asio::require(s, execution::blocking.never));
    BOOST_CHECK(s != asio::make_strand(pool));
    BOOST_CHECK(!s.running_in_this_thread());
    BOOST_CHECK(asio::query(asio::require(strand(s), execution::blocking.never), execution::blocking) ==
                execution::blocking.never);
    BOOST_CHECK(asio::query(s.prefer(execution::relationship.continuation), execution::relationship) ==
                execution::relationship.continuation);
    const auto over_blocking = asio::make_strand(asio::require(pool.get_executor(), execution::blocking.always));
    BOOST_CHECK(asio::query(over_blocking, execution::blocking) == execution::blocking.possibly);

    strand assigned = asio::make_strand(pool);
    assigned = s;
    BOOST_CHECK(assigned == s);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_converted_strand_is_the_same_strand, Pool, pools) {
    std::vector<int> order;
    Pool pool(4);
    const auto typed = asio::make_strand(pool);
    const asio::strand<asio::any_io_executor> erased = typed;
    for (int i = 0; i < 5000; i += 2) {
        asio::post(typed, [&, i] { order.push_back(erased.running_in_this_thread() ? i : -1); });
        asio::post(erased, [&, i] { order.push_back(typed.running_in_this_thread() ? i + 1 : -1); });
    }
    pool.join();
    BOOST_REQUIRE_EQUAL(order.size(), 5000U);
    BOOST_CHECK_EQUAL(order.front(), 0);
    BOOST_CHECK(std::ranges::is_sorted(order));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(networking_ts_members_and_inline_exceptions, Pool, pools) {
    journal<int> order;
    Pool pool(2);
    const auto s = asio::make_strand(pool);
    const std::allocator<void> a;
    s.on_work_started();
    asio::post(s, [&] {
        s.post(order.adding(3), a);
        s.defer(order.adding(4), a);
        s.dispatch(order.adding(1), a);
        try {
            asio::dispatch(s, explode);
        } catch (const boom&) {
            order.add(2);
        }
        s.on_work_finished();
    });
    pool.join();
    CHECK_ITEMS(order.items(), 1, 2, 3, 4);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_handlers_allocator_is_used, Pool, pools) {
    allocation_count count;
    Pool pool(1);
    asio::post(asio::make_strand(pool), asio::bind_allocator(counting_allocator<void>(count), nothing));
    pool.join();
    BOOST_CHECK_EQUAL(count.total, 2); // the handler, and the strand's turn
    BOOST_CHECK_EQUAL(count.live, 0);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(the_destructor_releases_what_waits_in_a_strand, Pool, pools) {
    const probe p;
    {
        Pool pool(0);
        const auto s = asio::make_strand(pool);
        for (int i = 0; i < 3; ++i)
            asio::post(s, [s, f = p.task()] { f(); });
    }
    BOOST_CHECK_EQUAL(p.runs(), 0);
    BOOST_CHECK(p.released());
}

BOOST_AUTO_TEST_CASE(a_strand_goes_on_after_a_handler_throws) {
    std::atomic<int> errors{0};
    std::vector<int> ran;
    sluice::thread_pool pool(2, "", count_into(errors));
    const auto s = asio::make_strand(pool);
    for (int i = 0; i < 100; ++i) {
        asio::post(s, explode);
        asio::post(s, [&ran, i] { ran.push_back(i); });
    }
    pool.join();
    BOOST_CHECK_EQUAL(errors, 100);
    BOOST_CHECK_EQUAL(ran.size(), 100U);
    BOOST_CHECK(std::ranges::is_sorted(ran));
}

BOOST_AUTO_TEST_SUITE_END()
