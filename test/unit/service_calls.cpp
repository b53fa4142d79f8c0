// What every service offers beyond Java's calls, through an executor_service.

#include "support/coroutines.hpp"

#include <sluice/completion_service.hpp>
#include <sluice/submit.hpp>
#include <sluice/task_group.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/use_future.hpp>

#include <span>

using namespace test;
using sluice::executor_service;

BOOST_AUTO_TEST_SUITE(service_calls)

template <class T, class Result>
concept collects = requires(sluice::completion_service<T>& s, Result (*task)()) {
    s.submit(task);
};

// A completion_service refuses a task whose result its futures would point into.
static_assert(!collects<std::string_view, std::string>);
static_assert(!collects<std::string_view, asio::awaitable<std::string>>);
static_assert(!collects<std::span<const int>, std::vector<int>>);
static_assert(!collects<std::span<const int>, std::array<int, 3>>);
static_assert(!collects<const std::string&, std::string>);
static_assert(!collects<const std::string&, const char*>);
static_assert(!collects<const long&, int&>);
static_assert(collects<std::string_view, const std::string&>);
static_assert(collects<std::string_view, const char*>);
static_assert(collects<std::string, const char*>);
static_assert(collects<const std::exception&, boom&>);
static_assert(collects<std::shared_ptr<std::exception>, std::unique_ptr<boom>>);
static_assert(collects<long, int>);

BOOST_AUTO_TEST_CASE(a_queues_capacity_can_be_lowered_and_raised) {
    for (const sluice::queue& q : {sluice::queue::bounded(3), sluice::queue::lockfree(3), sluice::queue::priority(3)}) {
        executor_service s({.core_threads = 1, .queue = q});
        const blocker hold;
        hold.occupy(s);
        journal<int> ran;
        for (int i = 0; i < 3; ++i)
            s.execute(ran.adding(i));
        s.set_queue_capacity(1);
        BOOST_TEST(s.stats().queued == 3U);
        s.evict_oldest();
        CHECK_ERRC(s.execute(nothing), errc::queue_full);
        for (int i = 3; i < 7; ++i)
            s.async_post(ran.adding(i), asio::use_future);
        s.set_queue_capacity(5);
        BOOST_TEST(s.stats().queued == 5U);
        s.set_queue_capacity(500);
        for (int i = 6; i < 500; ++i)
            s.execute(nothing);
        CHECK_ERRC(s.execute(nothing), errc::queue_full);
        CHECK_INVALID(s.set_queue_capacity(0), "capacity");
        hold.release();
        s.join();
        CHECK_ITEMS(ran.items(), 1, 2, 3, 4, 5, 6);
        BOOST_TEST(adds_up(s.stats()));
    }
    for (const sluice::queue& q : {sluice::queue::unbounded(), sluice::queue::handoff(), bounded_queues(1).back()})
        CHECK_INVALID(executor_service({.queue = q}).set_queue_capacity(2), "capacity");
}

BOOST_AUTO_TEST_CASE(execute_and_run_take_options_and_a_task_knows_its_label) {
    std::vector<std::string> labels;
    executor_service s({.core_threads = 1,
                        .queue = sluice::queue::priority(3),
                        .on_reject = [&](const sluice::task& t, error_code) { labels.emplace_back(t.label()); }});
    const blocker hold;
    hold.occupy(s);
    sluice::task_group group(s);
    s.execute(nothing);
    s.execute({.label = std::string(40, 'x'), .priority = 1}, nothing);
    group.run({.label = "urgent", .priority = 2}, nothing);
    s.execute({.label = "refused"}, nothing);
    CHECK_INVALID(s.execute({.key = "tenant"}, nothing), "key");
    for (const sluice::task& t : s.shutdown_now())
        labels.emplace_back(t.label());
    CHECK_ITEMS(labels, "refused", "urgent", std::string(40, 'x'), "");
    BOOST_TEST(sluice::task().label() == "");
}

BOOST_AUTO_TEST_CASE(a_handler_that_fits_both_forms_gets_three_arguments) {
    std::size_t arguments = 0;
    executor_service s({.on_reject = [&](auto&&... all) { arguments = sizeof...(all); }});
    s.shutdown();
    s.execute(nothing);
    BOOST_TEST(arguments == 3U);
}

BOOST_AUTO_TEST_CASE(a_callable_gets_the_token_if_it_names_one) {
    executor_service s({.core_threads = 1});
    BOOST_TEST(s.submit([](const std::stop_token& stop = {}) { return stop.stop_possible(); }).get());
    BOOST_TEST(s.submit([](auto&&... all) { return sizeof...(all); }).get() == 0U);
    BOOST_TEST(s.submit([](const auto& stop) { return stop.stop_possible(); }).get());
}

BOOST_AUTO_TEST_CASE(timed_out_counts_only_tasks_that_ran) {
    executor_service s({.core_threads = 1});
    const blocker hold;
    while (hold.started() == 0) { // a time-out may pass before its task starts
        s.execute({.timeout = 5ms}, hold.task());
        s.wait_idle();
    }
    s.submit({.timeout = 0s}, nothing);
    s.submit({.timeout = 1h}, nothing);
    s.wait_idle();
    BOOST_TEST(s.stats().timed_out == 1U);
    BOOST_TEST(s.stats().completed == 2U);
    BOOST_TEST(adds_up(s.stats()));
}

BOOST_AUTO_TEST_CASE(on_unobserved_hears_of_each_exception_that_nobody_read) {
    std::atomic<int> unread{0};
    executor_service s({.core_threads = 1, .on_error = [](auto) {}, .on_unobserved = count_into(unread)});
    const auto reports = [&](const std::function<void()>& use) {
        use();
        s.wait_idle();
        return unread.exchange(0);
    };
    const std::function<void()> fail = explode;
    BOOST_TEST(reports([&] { s.submit(fail); }) == 1);
    BOOST_TEST(reports([&] { s.submit(fail).wait(); }) == 1);
    BOOST_TEST(reports([&] { s.submit(fail).share().wait(); }) == 1);
    BOOST_TEST(reports([&] { sluice::submit(s, fail); }) == 1);
    BOOST_TEST(reports([&] { s.submit(fail).then(s, nothing).wait(); }) == 1);
    BOOST_TEST(reports([&] { s.invoke_all(std::vector{fail, fail}); }) == 2);
    BOOST_TEST(reports([&] { s.submit(coroutine<>([]() -> asio::awaitable<void> { co_return explode(); })); }) == 1);

    BOOST_TEST(reports([&] { BOOST_CHECK_THROW(s.submit(fail).get(), boom); }) == 0);
    BOOST_TEST(reports([&] { BOOST_CHECK_THROW(s.invoke_any(std::vector{fail}), boom); }) == 0);
    BOOST_TEST(reports([&] { s.async_submit(fail, asio::use_future).wait(); }) == 0);
    BOOST_TEST(reports([&] { s.submit(fail).recover(s, [](const std::exception_ptr&) {}).wait(); }) == 0);
    BOOST_TEST(reports([&] { s.submit({.start_within = 0s}, fail); }) == 0);
    BOOST_TEST(reports([&] { s.execute({.label = "bare"}, fail); }) == 0);
    BOOST_TEST(reports([&] {
                   sluice::task_group group(s);
                   group.run(fail);
                   BOOST_CHECK_THROW(group.wait(), boom);
               }) == 0);
}

BOOST_AUTO_TEST_CASE(on_unobserved_is_not_called_once_the_service_is_destroyed) {
    std::atomic<int> unread{0};
    sluice::future<void> f = executor_service({.on_unobserved = count_into(unread)}).submit(explode);
    BOOST_TEST(f.is_done());
    f = {};
    BOOST_TEST(unread == 0);
}

BOOST_AUTO_TEST_CASE(with_no_token_nothing_starts_until_it_is_awaited) {
    executor_service s({.core_threads = 1});
    const probe p;
    const std::function<void()> task = p.task();
    const coroutine<> steps = [&]() -> asio::awaitable<void> {
        auto submitted = s.async_submit(task);
        auto posted = s.async_post(task);
        auto drained = s.async_drain(1h);
        BOOST_TEST(s.stats().submitted == 0U);
        BOOST_TEST(!s.is_shutdown());
        co_await std::move(submitted);
        co_await std::move(posted);
        auto f = s.submit(task);
        co_await f.async_wait();
        co_await std::move(f).async_get();
        sluice::task_group group(s);
        group.run(task);
        co_await group.async_wait();
        const sluice::drain_report report = co_await std::move(drained);
        BOOST_TEST(report.clean);
        co_await s.async_await_shutdown();
        co_await s.async_await_termination();
    };
    asio::io_context io;
    auto done = asio::co_spawn(io, steps(), asio::use_future);
    io.run();
    done.get();
    BOOST_TEST(p.runs() == 4);
}

BOOST_AUTO_TEST_SUITE_END()
