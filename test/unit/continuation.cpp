// then(), recover() and async_get().

#include "support/coroutines.hpp"

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/use_future.hpp>

using namespace test;
using sluice::executor_service;
using sluice::promise;

BOOST_AUTO_TEST_SUITE(continuations)

using number = sluice::future<int>;

constexpr int long_chain = 50'000; // far too many for the 1 MB stacks below

int increment(int n) {
    return n + 1;
}

int minus_one(const std::exception_ptr&) {
    return -1;
}

number ready(int n) {
    promise<int> p;
    p.set_value(n);
    return p.get_future();
}

number failed() {
    promise<int> p;
    p.set_exception(std::make_exception_ptr(boom()));
    return p.get_future();
}

BOOST_AUTO_TEST_CASE(each_runs_for_its_own_outcome_on_any_executor) {
    on_each_executor([](const asio::any_io_executor& ex) {
        BOOST_TEST(ready(1).then(ex, increment).recover(ex, minus_one).then(ex, increment).get() == 3);
        BOOST_TEST(failed().then(ex, increment).recover(ex, minus_one).get() == -1);
        BOOST_CHECK_THROW(ready(1).then(ex, [](int) { explode(); }).then(ex, nothing).get(), boom);
    });
    CHECK_INVALID(ready(1).then(asio::any_io_executor(), increment), "executor");
}

BOOST_AUTO_TEST_CASE(a_failure_passes_on_unchanged) {
    executor_service s({.name = "db"});
    s.shutdown();
    asio::io_context io;
    const auto f = s.try_submit([] { return 1; }).then(io, increment).then(io, increment);
    BOOST_TEST(f.error() == errc::shut_down);
    BOOST_CHECK_EXCEPTION(f.get(), sluice::rejected_error, mentions("\"db\""));

    io.restart();
    number abandoned = promise<int>().get_future();
    const auto code = std::move(abandoned).recover(io, [](const std::exception_ptr& e) { return code_of(e).value(); });
    io.run();
    BOOST_TEST(code.get(0s) == static_cast<int>(errc::abandoned));
}

BOOST_AUTO_TEST_CASE(the_function_is_always_posted) {
    on_each_executor([](const asio::any_io_executor& ex) {
        static thread_local bool is_in_call = false;
        const auto ran_inside = [](int) { return is_in_call; };
        std::promise<std::pair<sluice::future<bool>, sluice::future<bool>>> made;
        asio::post(ex, [&] {
            promise<int> p;
            is_in_call = true;
            std::pair both(ready(1).then(ex, ran_inside), p.get_future().then(ex, ran_inside));
            p.set_value(1);
            is_in_call = false;
            made.set_value(std::move(both));
        });
        const auto both = made.get_future().get();
        BOOST_TEST(!both.first.get());
        BOOST_TEST(!both.second.get());
    });
}

BOOST_AUTO_TEST_CASE(it_is_work_of_its_executor_while_it_waits) {
    for (const bool is_cancelled : {false, true}) {
        asio::io_context io;
        promise<int> p;
        const number f = p.get_future().then(io, increment);
        io.poll();
        BOOST_TEST(!io.stopped());
        is_cancelled ? f.cancel() : p.set_value(1);
        io.run();
        BOOST_TEST(f.is_done());
    }
}

BOOST_AUTO_TEST_CASE(neither_overload_nor_shutdown_refuses_it) {
    executor_service s({.core_threads = 1, .queue = sluice::queue::handoff()});
    const blocker hold;
    hold.occupy(s);
    promise<int> p;
    const number waiting = p.get_future().then(s, increment);
    const number on_the_gate = ready(1).then(s.get_executor(), increment);
    s.shutdown();
    hold.release();
    BOOST_TEST(on_the_gate.get() == 2);
    BOOST_TEST(!s.await_termination(1ms));
    p.set_value(2);
    BOOST_TEST(waiting.get() == 3);
    s.await_termination();
    BOOST_TEST(s.stats().submitted == 1U);
}

BOOST_AUTO_TEST_CASE(it_does_not_outwait_its_executor) {
    for (const bool is_posted : {false, true}) {
        promise<int> first, second, third;
        executor_service s({.core_threads = 1});
        const blocker hold;
        hold.occupy(s);
        auto io = std::make_unique<asio::io_context>();
        auto pool = std::make_unique<sluice::thread_pool>(1);
        pool->stop();
        const number all[] = {first.get_future().then(asio::make_strand(s), increment),
                              second.get_future().then(*io, increment), third.get_future().then(*pool, increment)};
        const auto settle = [&] { first.set_value(1), second.set_value(1), third.set_value(1); };
        if (is_posted)
            settle();
        s.shutdown_now();
        s.await_termination();
        io.reset();
        pool.reset();
        for (const number& f : all)
            BOOST_TEST(f.error() == errc::shut_down);
        settle();
        BOOST_TEST(ready(1).then(s, increment).error() == errc::shut_down);
    }
}

BOOST_AUTO_TEST_CASE(its_source_may_settle_while_its_context_is_destroyed) {
    for (int round = 0; round < 500; ++round) {
        auto io = std::make_unique<asio::io_context>();
        promise<int> p;
        const number f =
            round % 2 ? p.get_future().then(*io, increment) : p.get_future().then(asio::make_strand(*io), increment);
        race([&] { io.reset(); }, [&] { p.set_value(1); });
        BOOST_REQUIRE_EQUAL(f.error(), error_code(errc::shut_down));
    }
}

BOOST_AUTO_TEST_CASE(a_future_or_an_awaitable_that_it_returns_is_unwrapped) {
    on_each_executor([](const asio::any_io_executor& ex) {
        const auto slowly = [](int n) -> asio::awaitable<int> {
            co_await suspend_for(1us);
            co_return n * 10;
        };
        const auto seven = [](const std::exception_ptr&) { return ready(7); };
        BOOST_TEST(ready(1).then(ex, ready).recover(ex, seven).then(ex, slowly).get() == 10);
        BOOST_TEST(ready(1).then(ex, [](int) { return failed(); }).recover(ex, seven).get() == 7);
        BOOST_CHECK_THROW(ready(1).then(ex, [](int) { return number(); }).get(), std::future_error);
    });
}

BOOST_AUTO_TEST_CASE(a_cancel_reaches_whatever_it_is_waiting_for) {
    asio::io_context io;
    for (const bool interrupt : {false, true}) {
        promise<int> source;
        source.get_future().then(io, increment).recover(io, minus_one).cancel(interrupt);
        BOOST_TEST(source.get_stop_token().stop_requested() == interrupt);
        BOOST_TEST(!source.set_value(1));
    }
    io.restart();
    promise<int> inner;
    const number unwrapped = ready(1).then(io, [&](int) { return inner.get_future(); });
    const suspender waiting;
    const auto suspended = ready(1).then(io, [wait = waiting.task()](int) { return wait(); });
    io.poll();
    BOOST_TEST(waiting.started() == 1);
    unwrapped.cancel();
    suspended.cancel();
    io.run();
    BOOST_TEST(inner.get_stop_token().stop_requested());
    BOOST_TEST(waiting.has_no_tasks());
}

BOOST_AUTO_TEST_CASE(a_cancel_while_the_function_runs_reaches_the_future_that_it_returns) {
    asio::io_context io;
    promise<int> inner;
    number f;
    f = ready(1).then(io, [&](int) { return f.cancel(), inner.get_future(); });
    io.run();
    BOOST_TEST(inner.get_stop_token().stop_requested());
}

BOOST_AUTO_TEST_CASE(a_cancel_against_the_source_and_the_function_loses_no_future) {
    sluice::thread_pool pool(1);
    for (int round = 0; round < 400; ++round) {
        promise<int> source, inner;
        bool ran = false;
        const number f = source.get_future().then(pool, [&](int) { return ran = true, inner.get_future(); });
        race([&] { source.set_value(1); },
             [&] {
                 for (int i = 0; i < round % 8; ++i)
                     std::this_thread::yield();
                 f.cancel();
             });
        pool.wait_idle();
        BOOST_REQUIRE(f.is_cancelled());
        BOOST_REQUIRE_EQUAL(inner.get_stop_token().stop_requested(), ran);
    }
}

BOOST_AUTO_TEST_CASE(a_shared_future_serves_many_and_is_never_cancelled) {
    asio::io_context io;
    promise<int> p;
    const auto shared = p.get_future().share();
    const number kept = shared.then(io, increment);
    const number recovered = shared.recover(io, minus_one);
    auto awaited = shared.async_get(asio::use_future);
    shared.then(io, increment).cancel();
    asio::cancellation_signal signal;
    auto given_up = shared.async_get(asio::bind_cancellation_slot(signal.slot(), future_errc()));
    signal.emit(asio::cancellation_type::terminal);
    BOOST_TEST(given_up.get() == errc::cancelled);
    BOOST_TEST(p.set_value(1));
    io.run();
    BOOST_TEST(kept.get() == 2);
    BOOST_TEST(recovered.get() == 1);
    BOOST_TEST(awaited.get() == 1);
}

BOOST_AUTO_TEST_CASE(async_get_completes_when_the_future_settles_and_its_cancel_is_passed_on) {
    executor_service s({.core_threads = 1});
    const blocker stubborn;
    BOOST_TEST(s.try_submit({.timeout = 10ms}, stubborn.task(true)).async_get(future_errc()).get() == errc::timed_out);
    BOOST_TEST(failed().async_get(future_errc()).get() == other_exception);

    promise<int> p;
    number f = p.get_future();
    asio::cancellation_signal signal;
    auto awaited = std::move(f).async_get(asio::bind_cancellation_slot(signal.slot(), future_errc()));
    BOOST_TEST(!f.valid()); // NOLINT(bugprone-use-after-move)
    signal.emit(asio::cancellation_type::terminal);
    BOOST_TEST(awaited.get() == errc::cancelled);
    BOOST_TEST(p.get_stop_token().stop_requested());
}

BOOST_AUTO_TEST_CASE(many_waiters_may_leave_in_any_order_and_the_rest_keep_theirs) {
    constexpr std::size_t waiters = 40'000;
    asio::io_context io;
    promise<void> p;
    const auto shared = p.get_future().share();
    const auto capture = std::make_shared<int>();
    std::vector<asio::cancellation_signal> signals(waiters);
    std::vector<std::size_t> woken;
    for (std::size_t i = 0; i < waiters; ++i) {
        const auto note = [&woken, capture, i](error_code e) { e ? void() : woken.push_back(i); };
        shared.async_wait(asio::bind_cancellation_slot(signals[i].slot(), asio::bind_executor(io, note)));
    }
    for (std::size_t i = 0; i < waiters; ++i) {
        if (const std::size_t scattered = i * 7919 % waiters; scattered % 10'000 != 0)
            signals[scattered].emit(asio::cancellation_type::terminal);
    }
    io.poll();
    BOOST_TEST(capture.use_count() == 1 + 4);
    p.set_value();
    io.run();
    CHECK_ITEMS(woken, 0, 10'000, 20'000, 30'000);
}

BOOST_AUTO_TEST_CASE(a_long_chain_ends_in_every_way_without_deep_recursion) {
    enum class ending { value, abandoned, cancelled, context_destroyed };
    for (const ending how : {ending::value, ending::abandoned, ending::cancelled, ending::context_destroyed}) {
        auto io = std::make_unique<asio::io_context>();
        promise<int> p;
        number last = p.get_future();
        for (int i = 0; i < long_chain; ++i)
            last = how == ending::value && i % 1000 ? std::move(last).recover(*io, minus_one)
                                                    : std::move(last).then(*io, increment);
        executor_service small_stack({.core_threads = 1, .stack_size = 1 << 20});
        small_stack.execute([&] {
            if (how == ending::value)
                p.set_value(0), io->run();
            else if (how == ending::abandoned)
                p = {};
            else if (how == ending::cancelled)
                last.cancel();
            else
                io.reset();
        });
        small_stack.join();
        const error_code expected[] = {{}, errc::abandoned, errc::cancelled, errc::shut_down};
        BOOST_TEST_REQUIRE(last.is_done());
        BOOST_TEST(last.error() == expected[static_cast<int>(how)]);
        if (how == ending::value)
            BOOST_TEST(last.get() == long_chain / 1000);
        BOOST_TEST(p.get_stop_token().stop_requested() == (how == ending::cancelled));
    }
}

BOOST_AUTO_TEST_CASE(a_loop_of_futures_that_return_futures_needs_little_stack) {
    sluice::thread_pool pool({.threads = 1, .stack_size = 1 << 20});
    std::function<number(int)> count_down = [&](int n) {
        return n == 0 ? ready(-1) : ready(n - 1).then(pool, std::ref(count_down));
    };
    BOOST_TEST(count_down(long_chain).get() == -1);
}

BOOST_AUTO_TEST_SUITE_END()
