// Futures that no service settles: promise and package().

#include "support/coroutines.hpp"

#include <sluice/package.hpp>

using namespace test;
using sluice::promise;

BOOST_AUTO_TEST_SUITE(promises)

BOOST_AUTO_TEST_CASE(the_first_to_settle_it_wins) {
    promise<int> p;
    const auto f = p.get_future();
    BOOST_CHECK_THROW(p.get_future(), std::future_error);
    CHECK_INVALID(p.set_exception(nullptr), "null");
    BOOST_TEST(!f.is_done());
    BOOST_TEST(p.set_value(1));
    BOOST_TEST(!p.set_value(2));
    BOOST_TEST(!p.set_exception(std::make_exception_ptr(boom())));
    BOOST_TEST(!f.cancel());
    BOOST_TEST(f.get() == 1);

    promise<void> failing;
    BOOST_TEST(failing.set_exception(std::make_exception_ptr(boom())));
    BOOST_TEST(!failing.set_value());
    const auto failed = failing.get_future();
    BOOST_CHECK_THROW(failed.get(), boom);
    BOOST_TEST(failed.error() == error_code());
}

BOOST_AUTO_TEST_CASE(it_holds_references_and_move_only_values) {
    int target = 0;
    promise<int&> reference;
    reference.set_value(target);
    BOOST_TEST(&reference.get_future().get() == &target);

    promise<std::unique_ptr<int>> owner;
    owner.set_value(std::make_unique<int>(1));
    auto second = std::make_unique<int>(2);
    BOOST_TEST(!owner.set_value(std::move(second)));
    BOOST_CHECK(second); // NOLINT(bugprone-use-after-move): a value that is refused stays the caller's
    BOOST_TEST(*owner.get_future().get() == 1);
}

BOOST_AUTO_TEST_CASE(a_value_that_cannot_be_made_fails_the_future) {
    struct fragile {
        fragile(int) { explode(); }
    };
    promise<fragile> p;
    BOOST_CHECK_THROW(p.set_value(1), boom);
    BOOST_CHECK_THROW(p.get_future().get(), boom);
}

BOOST_AUTO_TEST_CASE(one_that_goes_first_abandons_its_future) {
    const auto destroyed = promise<int>().get_future();
    CHECK_ERRC(destroyed.get(), errc::abandoned);

    promise<int> first, second;
    const auto replaced = first.get_future();
    first = std::move(second);
    BOOST_TEST(replaced.error() == errc::abandoned);
    BOOST_TEST(!first.get_future().is_done());
    BOOST_CHECK_THROW(second.set_value(1), std::future_error); // NOLINT(bugprone-use-after-move)
}

BOOST_AUTO_TEST_CASE(its_token_hears_only_a_cancel_that_interrupts) {
    for (const bool interrupt : {false, true}) {
        promise<int> early, late;
        bool heard = false;
        const std::stop_callback listener(early.get_stop_token(), [&] { heard = true; });
        BOOST_TEST(early.get_future().cancel(interrupt));
        BOOST_TEST(heard == interrupt);
        BOOST_TEST(!early.set_value(1));
        late.get_future().cancel(interrupt);
        BOOST_TEST(late.get_stop_token().stop_requested() == interrupt);
    }
}

BOOST_AUTO_TEST_CASE(two_setters_and_a_cancel_have_one_winner) {
    const auto value = std::make_shared<int>();
    for (int round = 0; round < 500; ++round) {
        promise<std::shared_ptr<int>> p;
        auto f = p.get_future();
        bool set = false, failed = false, cancelled = false;
        race([&] { set = p.set_value(value); }, [&] { failed = p.set_exception(std::make_exception_ptr(boom())); },
             [&] { cancelled = f.cancel(); });
        BOOST_REQUIRE_EQUAL(set + failed + cancelled, 1);
        BOOST_REQUIRE_EQUAL(f.is_cancelled(), cancelled);
        BOOST_REQUIRE_EQUAL(p.get_stop_token().stop_requested(), cancelled);
        if (set)
            BOOST_REQUIRE_EQUAL(f.get(), value);
        f = {};
        BOOST_REQUIRE_EQUAL(value.use_count(), 1);
    }
}

BOOST_AUTO_TEST_CASE(a_packaged_task_runs_anywhere) {
    on_each_executor([](const asio::any_io_executor& executor) {
        auto [task, result] = sluice::package([] { return 7; });
        asio::post(executor, std::move(task));
        BOOST_TEST(result.get() == 7);
    });
    auto failing = sluice::package(explode);
    failing.first();
    BOOST_CHECK_THROW(failing.second.get(), boom);
    CHECK_INVALID(sluice::package(std::function<void()>()), "empty");
}

BOOST_AUTO_TEST_CASE(a_packaged_task_that_never_runs_says_why) {
    const probe p;
    const auto dropped = sluice::package(p.task()).second;
    CHECK_ERRC(dropped.get(), errc::abandoned);

    sluice::executor_service s({.core_threads = 1, .queue = sluice::queue::bounded(1)});
    const blocker hold;
    hold.occupy(s);
    auto queued = sluice::package(p.task());
    auto refused = sluice::package(p.task());
    s.execute(std::move(queued.first));
    CHECK_ERRC(s.execute(std::move(refused.first)), errc::queue_full);
    BOOST_TEST(refused.second.error() == errc::queue_full);
    queued.second.cancel();
    BOOST_TEST(s.stats().queued == 0U);
    BOOST_TEST(p.released());
    BOOST_TEST(p.runs() == 0);
}

template <class T>
concept takes_a_braced_text = requires(sluice::promise<T> p) {
    p.set_value({"text"});
};
static_assert(takes_a_braced_text<std::string> && !takes_a_braced_text<const std::string&>); // that would dangle

BOOST_AUTO_TEST_SUITE_END()
