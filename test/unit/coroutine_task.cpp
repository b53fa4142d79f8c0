// Coroutines as tasks of a service.

#include "support/coroutines.hpp"
#include "support/socket_pair.hpp"

#include <sluice/completion_service.hpp>
#include <sluice/package.hpp>
#include <sluice/task_group.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/use_future.hpp>

using namespace test;
using sluice::executor_service;

BOOST_AUTO_TEST_SUITE(coroutine_task)

using asio::awaitable;

coroutine<int> yielding(int result) {
    return [result]() -> awaitable<int> {
        co_await yield_once();
        co_return result;
    };
}

awaitable<void> throw_after_yielding() {
    co_await yield_once();
    explode();
}

BOOST_AUTO_TEST_CASE(every_call_that_takes_a_task_runs_its_body) {
    executor_service s({.core_threads = 2});
    BOOST_TEST(s.submit(yielding(1)).get() == 1);
    BOOST_TEST(s.try_submit({.label = "two"}, yielding(2)).get() == 2);
    BOOST_TEST(s.async_submit(yielding(3), asio::use_future).get() == 3);
    BOOST_TEST(s.invoke_all(std::vector{yielding(4), yielding(5)}).at(1).get() == 5);
    BOOST_TEST(s.invoke_any(std::vector{yielding(6)}) == 6);
    sluice::completion_service<int> results(s);
    results.submit(yielding(7));
    BOOST_TEST(results.take().get() == 7);

    const suspender open;
    open.release();
    BOOST_TEST(s.submit(open.task(), 8).get() == 8);
    s.execute(open.task());
    s.execute({.label = "bare"}, open.task());
    s.execute(sluice::task(open.task()));
    s.async_post(open.task(), asio::use_future).get();
    auto [packaged, result] = sluice::package(open.task());
    s.execute(std::move(packaged));
    sluice::task_group group(s);
    group.run(open.task());
    group.wait();
    s.wait_idle();
    BOOST_TEST(open.finished() == 7);
    BOOST_TEST(result.is_done());
    BOOST_TEST(s.stats().completed == 14U);
    BOOST_TEST(adds_up(s.stats()));

    asio::post(s, open.task());
    s.wait_idle();
    BOOST_TEST(open.finished() == 8);
}

BOOST_AUTO_TEST_CASE(it_may_be_move_only_and_take_the_token) {
    executor_service s({.core_threads = 1});
    auto body = [p = std::make_unique<int>(7)](std::stop_token stop) mutable -> awaitable<std::unique_ptr<int>> {
        co_await yield_once();
        *p += stop.stop_possible();
        co_return std::move(p);
    };
    const auto result = s.submit(std::move(body));
    BOOST_TEST(*result.get() == 8);
}

BOOST_AUTO_TEST_CASE(its_exception_goes_where_a_functions_would) {
    std::atomic<int> errors{0};
    executor_service s({.core_threads = 1, .on_error = count_into(errors)});
    BOOST_CHECK_THROW(s.submit(coroutine<>(throw_after_yielding)).get(), boom);
    BOOST_CHECK_THROW(s.submit(coroutine<>([]() -> awaitable<void> { explode(); })).get(),
                      boom); // before it has a frame
    s.wait_idle();
    BOOST_TEST(errors == 0);
    s.execute(coroutine<>(throw_after_yielding));
    s.wait_idle();
    BOOST_TEST(errors == 1);
    BOOST_TEST(s.stats().failed == 3U);
    CHECK_INVALID(s.submit(coroutine<>()), "empty");
}

BOOST_AUTO_TEST_CASE(it_is_active_while_suspended_but_holds_no_thread) {
    executor_service s({.core_threads = 1, .queue = sluice::queue::bounded(1), .timings = true});
    const suspender waiting;
    for (int i = 1; i <= 100; ++i) {
        s.execute({.label = "waiting"}, waiting.task());
        waiting.await_started(i);
    }
    await([&] { return !s.workers().at(0).busy; });
    const sluice::statistics stats = s.stats();
    BOOST_TEST(stats.active == 100U);
    BOOST_TEST(stats.queued == 0U);
    BOOST_TEST(stats.completed == 0U);
    BOOST_TEST(adds_up(stats));
    BOOST_TEST(s.workers().at(0).label == "");
    BOOST_TEST(s.timings()->queue_wait.samples() == 100U);
    BOOST_TEST(s.timings()->run_time.samples() == 0U);
    BOOST_TEST(!waiting.has_no_tasks());

    waiting.release();
    s.wait_idle();
    BOOST_TEST(waiting.finished() == 100);
    BOOST_TEST(waiting.has_no_tasks());
    BOOST_TEST(s.stats().completed == 100U);
    BOOST_TEST(s.timings()->run_time.samples() == 100U);
}

BOOST_AUTO_TEST_CASE(a_worker_that_resumes_it_shows_it) {
    executor_service s({.core_threads = 1, .timings = true});
    const blocker hold;
    s.execute({.label = "fetch"}, coroutine<>([&]() -> awaitable<void> {
                  co_await suspend_for(2ms);
                  hold.task()();
              }));
    hold.await_started();
    const sluice::worker_status worker = s.workers().at(0);
    BOOST_TEST(worker.busy);
    BOOST_TEST(worker.label == "fetch");
    BOOST_TEST(worker.running_for.value() >= 2ms);
    BOOST_TEST(s.stats().active == 1U);
    hold.release();
    s.wait_idle();
    BOOST_TEST(s.timings()->run_time.percentile(100) >= 2ms);
}

BOOST_AUTO_TEST_CASE(a_suspended_one_leaves_a_hand_off_its_worker) {
    executor_service s({.core_threads = 1, .queue = sluice::queue::handoff()});
    const suspender waiting;
    for (int i = 0; i < 20; ++i)
        s.async_post(waiting.task(), asio::use_future).get();
    waiting.await_started(20);
    BOOST_TEST(s.stats().active == 20U);
}

BOOST_AUTO_TEST_CASE(its_executor_is_serial) {
    using namespace asio::experimental::awaitable_operators;
    executor_service s({.core_threads = 4});
    int steps = 0; // not atomic, so a sanitizer checks this too
    std::atomic<int> inside{0};
    std::atomic<int> overlaps{0};
    const coroutine<> branch = [&]() -> awaitable<void> {
        for (int i = 0; i < 100; ++i) {
            overlaps += inside++;
            ++steps, std::this_thread::yield(), --inside;
            co_await yield_once();
        }
    };
    s.submit(coroutine<>([&]() -> awaitable<void> {
         co_await (branch() && branch());
         co_await (branch() || suspend_for());
     })).get();
    BOOST_TEST(steps == 300);
    BOOST_TEST(overlaps == 0);
}

BOOST_AUTO_TEST_CASE(what_it_leaves_behind_goes_on_but_is_no_part_of_it) {
    executor_service s({.core_threads = 2});
    const suspender later;
    std::optional<asio::steady_timer> timer;
    std::future<bool> has_token;
    const coroutine<bool> left_behind = [wait = later.task()]() -> awaitable<bool> {
        co_await wait();
        co_return sluice::this_task::get_stop_token().stop_possible();
    };
    s.submit(coroutine<>([&]() -> awaitable<void> {
         const asio::any_io_executor own = co_await asio::this_coro::executor;
         timer.emplace(own, 1ms);
         has_token = asio::co_spawn(own, left_behind(), asio::use_future);
     })).get();
    s.wait_idle();
    BOOST_TEST(s.stats().active == 0U);
    timer->async_wait(asio::use_future).get();
    later.release();
    BOOST_TEST(!has_token.get());
    s.join(); // an idle object is no work
}

BOOST_AUTO_TEST_CASE(it_has_one_token_in_every_resumption) {
    executor_service s({.core_threads = 3});
    const coroutine<int> count_others = []() -> awaitable<int> {
        const std::stop_token first = sluice::this_task::get_stop_token();
        int others = !first.stop_possible();
        for (int i = 0; i < 30; ++i) {
            co_await yield_once();
            co_await suspend_for(1us);
            others += sluice::this_task::get_stop_token() != first;
        }
        co_return others;
    };
    for (const auto& f : s.invoke_all(std::vector(10, count_others)))
        BOOST_TEST(f.get() == 0);
}

BOOST_AUTO_TEST_CASE(a_stop_ends_a_pending_read_and_is_no_error) {
    std::atomic<int> errors{0};
    executor_service s({.core_threads = 1, .on_error = count_into(errors), .on_unobserved = count_into(errors)});
    paired_socket reader(s), writer(s);
    connect_sockets(reader, writer);
    std::atomic<int> reads{0};
    const coroutine<> read = [&]() -> awaitable<void> {
        char byte = 0;
        ++reads;
        co_await reader.async_read_some(asio::buffer(&byte, 1), asio::use_awaitable);
    };
    const auto f = s.submit(read);
    await([&] { return reads == 1; });
    BOOST_TEST(f.cancel_and_wait());
    CHECK_ERRC(f.get(), errc::cancelled);

    BOOST_TEST(s.async_submit({.timeout = 10ms}, read, future_errc()).get() == errc::timed_out);
    s.execute({.timeout = 10ms}, read);
    s.wait_idle();
    BOOST_TEST(s.stats().timed_out + s.stats().expired == 2U);

    const int before = reads;
    const auto stopped = s.submit(read);
    await([&] { return reads > before; });
    s.shutdown_now();
    CHECK_ERRC(stopped.get(), errc::cancelled);
    s.await_termination();
    BOOST_TEST(errors == 0);
    BOOST_TEST(adds_up(s.stats()));
}

BOOST_AUTO_TEST_CASE(an_abort_that_no_stop_caused_is_an_error) {
    executor_service s({.core_threads = 1});
    const auto f = s.submit(coroutine<>([]() -> awaitable<void> {
        co_await yield_once();
        throw boost::system::system_error(asio::error::operation_aborted);
    }));
    BOOST_CHECK_THROW(f.get(), boost::system::system_error);
    BOOST_TEST(f.error() == error_code());
}

BOOST_AUTO_TEST_CASE(a_stop_between_two_operations_is_not_lost) {
    executor_service s({.core_threads = 2});
    for (const bool has_suspended : {false, true}) {
        const blocker between;
        journal<std::string> steps;
        const auto f = s.submit(coroutine<>([&]() -> awaitable<void> {
            if (has_suspended)
                co_await yield_once();
            between.task(true)();
            for (int i = 0; i < 2; ++i) {
                try {
                    co_await suspend_for();
                } catch (const boost::system::system_error&) {
                    steps.add("aborted");
                }
            }
            co_await asio::this_coro::reset_cancellation_state();
            co_await suspend_for(1us);
            steps.add("cleaned up");
        }));
        between.await_started();
        f.cancel();
        between.release();
        s.wait_idle();
        CHECK_ITEMS(steps.items(), "aborted", "aborted", "cleaned up");
    }
}

BOOST_AUTO_TEST_CASE(a_cancel_without_a_stop_lets_it_finish) {
    executor_service s({.core_threads = 1});
    const suspender waiting;
    const auto f = s.submit(waiting.task());
    waiting.await_started();
    f.cancel(false);
    s.submit(nothing).get();
    waiting.release();
    s.wait_idle();
    BOOST_TEST(waiting.finished() == 1);
    BOOST_TEST(f.is_cancelled());
}

BOOST_AUTO_TEST_CASE(a_cancel_against_its_start_suspension_and_end_has_one_outcome) {
    constexpr int races = 700;
    std::atomic<int> errors{0};
    executor_service s({.core_threads = 2, .on_error = count_into(errors), .on_unobserved = count_into(errors)});
    for (int i = 0; i < races; ++i) {
        const auto stage = std::make_shared<std::atomic<int>>(0);
        const bool ends_by_itself = i % 2;
        const auto f = s.submit(coroutine<int>([stage, ends_by_itself]() -> awaitable<int> {
            ++*stage;
            co_await yield_once();
            ++*stage;
            co_await suspend_for(ends_by_itself ? 0h : 24h);
            co_return ++*stage;
        }));
        while (*stage < i / 2 % (3 + ends_by_itself))
            std::this_thread::yield();
        const bool cancelled = f.cancel_and_wait();
        BOOST_REQUIRE_EQUAL(stage.use_count(), 1);
        BOOST_REQUIRE_EQUAL(f.is_cancelled(), cancelled);
        if (!cancelled)
            BOOST_REQUIRE_EQUAL(f.get(), 3);
    }
    s.join();
    BOOST_TEST(errors == 0);
    BOOST_TEST(s.stats().completed + s.stats().cancelled == std::uint64_t{races});
    BOOST_TEST(adds_up(s.stats()));
}

BOOST_AUTO_TEST_CASE(shutdown_now_against_its_start_leaves_none_behind) {
    for (int round = 0; round < 100; ++round) {
        executor_service s({.core_threads = 2});
        s.prestart_all_core_threads();
        const suspender waiting;
        sluice::future<void> f;
        race([&] { f = s.try_submit(waiting.task()); }, [&] { s.shutdown_now(); });
        s.await_termination();
        BOOST_REQUIRE(f.error());
        BOOST_REQUIRE(waiting.has_no_tasks());
        BOOST_REQUIRE(adds_up(s.stats()));
    }
}

BOOST_AUTO_TEST_CASE(a_drain_waits_for_it_and_names_it) {
    executor_service s({.core_threads = 1});
    const suspender stubborn;
    const auto f = s.submit({.label = "upload"}, stubborn.task(true));
    stubborn.await_started();
    const sluice::drain_report report = s.async_drain(1ms, asio::use_future).get();
    BOOST_TEST(!report.clean);
    CHECK_ITEMS(report.still_running, "upload");
    BOOST_TEST(!s.is_terminated());

    // Continuations and I/O go on after shutdown_now(), for as long as it is active.
    asio::steady_timer(s, 0s).async_wait(asio::use_future).wait();
    stubborn.release();
    s.await_termination();
    BOOST_CHECK_NO_THROW(f.get());
}

BOOST_AUTO_TEST_CASE(the_destructor_stops_it_and_join_lets_it_finish) {
    const suspender waiting;
    sluice::future<void> suspended, queued;
    bool unwound = false;
    {
        executor_service s({.core_threads = 1});
        suspended = s.submit(coroutine<>([&, wait = waiting.task()]() -> awaitable<void> {
            try {
                co_await wait();
            } catch (const boost::system::system_error&) {
            }
            co_await asio::this_coro::reset_cancellation_state();
            co_await suspend_for(1ms);
            unwound = true;
        }));
        waiting.await_started();
        queued = s.submit(waiting.task());
    }
    BOOST_TEST(unwound);
    BOOST_TEST(suspended.is_done());
    BOOST_TEST(queued.is_cancelled());

    executor_service s({.core_threads = 0, .keep_alive = 0s});
    const auto f = s.submit(coroutine<>([] { return suspend_for(5ms); }));
    s.join();
    BOOST_CHECK_NO_THROW(f.get(0s));
}

BOOST_AUTO_TEST_CASE(the_hooks_run_once_each) {
    journal<std::string> calls;
    executor_service s({.core_threads = 2,
                        .on_error = [&](const std::exception_ptr&) { calls.add("error"); },
                        .before_task =
                            [&](std::string_view label) {
                                calls.add("before " + std::string(label));
                                if (label == "vetoed")
                                    explode();
                            },
                        .after_task =
                            [&](std::string_view label, const std::exception_ptr& e) {
                                calls.add((e ? "failed " : "after ") + std::string(label));
                            }});
    const coroutine<> body = [&]() -> awaitable<void> {
        co_await yield_once();
        co_await suspend_for(1us);
        calls.add("body");
    };
    s.execute({.label = "a"}, body);
    s.wait_idle();
    s.execute({.label = "b"}, coroutine<>(throw_after_yielding));
    s.wait_idle();
    BOOST_CHECK_THROW(s.submit({.label = "vetoed"}, body).get(), boom);
    s.wait_idle();
    CHECK_ITEMS(calls.items(), "before a", "body", "after a", "before b", "failed b", "error", "before vetoed",
                "error");
    BOOST_TEST(s.stats().active == 0U);
}

BOOST_AUTO_TEST_CASE(a_suspended_one_can_be_slow) {
    std::promise<std::string> slow;
    executor_service s(
        {.slow_task_after = 1ms, .on_slow_task = [&](std::string_view label) { slow.set_value(std::string(label)); }});
    const suspender waiting;
    s.execute({.label = "poll"}, waiting.task());
    BOOST_TEST(slow.get_future().get() == "poll");
}

BOOST_AUTO_TEST_CASE(caller_runs_refuses_it) {
    executor_service s(
        {.core_threads = 1, .queue = sluice::queue::handoff(), .on_reject = sluice::reject::caller_runs});
    const blocker hold;
    hold.occupy(s);
    const suspender waiting;
    CHECK_ERRC(s.submit(waiting.task()), errc::queue_full);
    CHECK_ERRC(s.execute(waiting.task()), errc::queue_full);
    BOOST_TEST(waiting.started() == 0);
    BOOST_TEST(s.stats().rejected == 2U);
    BOOST_TEST(s.stats().caller_ran == 0U);
}

BOOST_AUTO_TEST_CASE(called_by_hand_it_runs_to_its_end) {
    auto [task, result] = sluice::package(yielding(3));
    task();
    BOOST_TEST(result.get(0s) == 3);
    BOOST_CHECK_THROW(sluice::task(coroutine<>(throw_after_yielding))(), boom);

    const suspender waiting;
    auto endless = sluice::package(waiting.task());
    race([&] { endless.first(); }, [&] { waiting.await_started(), endless.second.cancel(); });
    BOOST_TEST(waiting.finished() == 0);
    BOOST_TEST(waiting.has_no_tasks());
}

BOOST_AUTO_TEST_CASE(a_blocking_wait_never_runs_it) {
    executor_service s({.core_threads = 2});
    const blocker hold;
    hold.occupy(s);
    const suspender open;
    open.release();
    const auto parent = s.submit([&] { s.submit({.start_within = 10ms}, open.task()).get(); });
    CHECK_ERRC(parent.get(), errc::expired);
    BOOST_TEST(open.started() == 0);
}

BOOST_AUTO_TEST_CASE(the_only_thread_cannot_wait_for_it) {
    const suspender waiting;
    const std::pair<const char*, std::function<void(executor_service&)>> waits[] = {
        {"get", [&](executor_service& s) { s.submit(waiting.task()).get(); }},
        {"invoke_all", [&](executor_service& s) { s.invoke_all(std::vector{waiting.task()}); }},
        {"invoke_any", [&](executor_service& s) { s.invoke_any(std::vector{waiting.task()}); }},
        {"group",
         [&](executor_service& s) {
             sluice::task_group group(s);
             group.run(waiting.task());
             group.wait();
         }},
        {"take", [&](executor_service& s) {
             sluice::completion_service<void> results(s);
             results.submit(waiting.task());
             results.take();
         }}};
    for (const auto& wait : waits) {
        BOOST_TEST_INFO_SCOPE(wait.first);
        executor_service s({.core_threads = 1});
        CHECK_ERRC(s.submit([&] { wait.second(s); }).get(), errc::would_deadlock);
    }

    executor_service s({.core_threads = 1});
    const int before = waiting.started();
    const auto suspended = s.submit(waiting.task());
    waiting.await_started(before + 1);
    BOOST_TEST(!s.submit([&] { return suspended.wait_for(1ms); }).get());
    CHECK_ERRC(s.submit([&] { suspended.wait(); }).get(), errc::would_deadlock);
    CHECK_ERRC(s.submit([&] { suspended.cancel_and_wait(); }).get(), errc::would_deadlock);
}

BOOST_AUTO_TEST_CASE(it_awaits_other_tasks_and_a_stop_reaches_them) {
    executor_service s({.core_threads = 1});
    const suspender waiting;
    const coroutine<int> child = yielding(4);
    const coroutine<> endless = waiting.task();
    int result = 0;
    const auto parent = s.submit(coroutine<>([&]() -> awaitable<void> {
        result = co_await s.async_submit(child);
        co_await s.async_submit(endless);
    }));
    waiting.await_started();
    parent.cancel_and_wait();
    s.wait_idle();
    BOOST_TEST(result == 4);
    BOOST_TEST(s.stats().completed == 3U);
}

BOOST_AUTO_TEST_SUITE_END()
