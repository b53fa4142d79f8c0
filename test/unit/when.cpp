// when_all() and when_any().

#include "support/support.hpp"

#include <sluice/promise.hpp>
#include <sluice/when.hpp>

using namespace test;
using sluice::promise;

BOOST_AUTO_TEST_SUITE(when)

template <class T>
std::vector<sluice::future<T>> futures_of(std::vector<promise<T>>& promises) {
    std::vector<sluice::future<T>> futures;
    futures.reserve(promises.size());
    for (promise<T>& p : promises)
        futures.push_back(p.get_future());
    return futures;
}

BOOST_AUTO_TEST_CASE(all_keeps_the_order_of_its_input) {
    std::vector<promise<int>> p(3);
    p[2].set_value(30);
    const auto all = sluice::when_all(futures_of(p));
    p[0].set_value(10);
    BOOST_TEST(!all.is_done());
    p[1].set_value(20);
    CHECK_ITEMS(all.get(0s), 10, 20, 30);
    BOOST_TEST(sluice::when_all(std::vector<sluice::future<int>>()).get(0s).empty());
    BOOST_CHECK_THROW(sluice::when_all(std::vector<sluice::future<int>>(1)), std::future_error);
}

BOOST_AUTO_TEST_CASE(all_takes_void_and_mixed_results) {
    std::vector<promise<void>> events(1);
    const sluice::future<void> done = sluice::when_all(futures_of(events));
    events[0].set_value();
    BOOST_CHECK_NO_THROW(done.get(0s));

    promise<std::unique_ptr<int>> owner;
    promise<void> signal;
    sluice::future<std::tuple<std::unique_ptr<int>, std::monostate>> both =
        sluice::when_all(owner.get_future(), signal.get_future());
    owner.set_value(std::make_unique<int>(7));
    BOOST_TEST(!both.is_done());
    signal.set_value();
    const auto values = std::move(both).get(0s);
    BOOST_TEST(*std::get<0>(values) == 7);
}

BOOST_AUTO_TEST_CASE(all_fails_with_the_first_failure_and_cancels_the_rest) {
    std::vector<promise<int>> p(3);
    const auto all = sluice::when_all(futures_of(p));
    p[1] = {};
    BOOST_TEST(all.error() == errc::abandoned);
    BOOST_TEST(p[0].get_stop_token().stop_requested());
    BOOST_TEST(p[2].get_stop_token().stop_requested());
}

BOOST_AUTO_TEST_CASE(any_gives_the_first_success_or_the_last_failure) {
    std::vector<promise<int>> p(3);
    const auto first = sluice::when_any(futures_of(p));
    p[0].set_exception(std::make_exception_ptr(boom()));
    BOOST_TEST(!first.is_done());
    p[2].set_value(3);
    BOOST_TEST(first.get(0s) == 3);
    BOOST_TEST(p[1].get_stop_token().stop_requested());

    p = std::vector<promise<int>>(2);
    const auto none = sluice::when_any(futures_of(p));
    p[1] = {};
    p[0].set_exception(std::make_exception_ptr(boom()));
    BOOST_CHECK_THROW(none.get(0s), boom);
    CHECK_INVALID(sluice::when_any(std::vector<sluice::future<int>>()), "empty");
}

BOOST_AUTO_TEST_CASE(cancelling_the_result_cancels_the_inputs) {
    for (const bool any : {false, true}) {
        for (const bool interrupt : {false, true}) {
            std::vector<promise<void>> p(2);
            (any ? sluice::when_any(futures_of(p)) : sluice::when_all(futures_of(p))).cancel(interrupt);
            for (promise<void>& input : p) {
                BOOST_TEST(input.get_stop_token().stop_requested() == interrupt);
                BOOST_TEST(!input.set_value());
            }
        }
    }
}

BOOST_AUTO_TEST_CASE(they_do_not_wait_for_the_bodies_that_they_cancel) {
    for (const bool any : {false, true}) {
        sluice::executor_service s({.core_threads = 1});
        const blocker stubborn;
        const probe queued;
        std::vector<promise<void>> decider(1);
        auto inputs = futures_of(decider);
        inputs.push_back(s.submit(stubborn.task(true)));
        inputs.push_back(s.submit(queued.task()));
        stubborn.await_started();
        const auto result = any ? sluice::when_any(std::move(inputs)) : sluice::when_all(std::move(inputs));
        any ? decider[0].set_value() : decider[0].set_exception(std::make_exception_ptr(boom()));
        BOOST_TEST(result.is_done());
        BOOST_TEST(queued.released());
        BOOST_TEST(s.stats().active == 1U);
    }
}

BOOST_AUTO_TEST_CASE(racing_inputs_and_a_cancel_give_one_outcome) {
    for (int round = 0; round < 500; ++round) {
        std::vector<promise<int>> p(2);
        const auto first = sluice::when_any(futures_of(p));
        bool set[2] = {};
        bool cancelled = false;
        race([&] { set[0] = p[0].set_value(0); }, [&] { set[1] = p[1].set_value(1); },
             [&] { cancelled = round % 2 && first.cancel(); });
        BOOST_REQUIRE(first.is_done());
        BOOST_REQUIRE_EQUAL(first.is_cancelled(), cancelled);
        if (!cancelled)
            BOOST_REQUIRE(set[first.get()]);
    }
}

BOOST_AUTO_TEST_CASE(deep_nesting_needs_little_stack) {
    sluice::executor_service small_stack({.core_threads = 1, .stack_size = 1 << 20});
    for (const bool cancels : {false, true}) {
        promise<void> p;
        sluice::future<void> last = p.get_future();
        for (int i = 0; i < 20'000; ++i) {
            std::vector<sluice::future<void>> one;
            one.push_back(std::move(last));
            last = i % 2 ? sluice::when_any(std::move(one)) : sluice::when_all(std::move(one));
        }
        BOOST_TEST(small_stack.submit([&] { return cancels ? last.cancel() : p.set_value(); }).get());
        BOOST_TEST(last.is_done());
        BOOST_TEST(p.get_stop_token().stop_requested() == cancels);
    }
}

BOOST_AUTO_TEST_SUITE_END()
