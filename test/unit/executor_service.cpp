// Admission, workers, hooks and shutdown.

#include "support/support.hpp"

#include <sluice/available_cpus.hpp>

#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

using namespace test;
using sluice::executor_service;
using sluice::queue;
namespace reject = sluice::reject;

BOOST_AUTO_TEST_SUITE(service)

void await_threads(const executor_service& s, std::size_t n) {
    await([&] { return s.stats().threads == n; });
}

// Starts threads while `allowed` is above zero, and then fails in one of the two ways.
sluice::thread_factory rationed(std::atomic<int>& allowed, bool throws) {
    return [&allowed, throws](const std::string&, std::function<void()> body) {
        if (allowed-- > 0)
            return std::thread(std::move(body));
        ++allowed;
        return throws ? throw boom() : std::thread();
    };
}

BOOST_AUTO_TEST_CASE(defaults_and_factories) {
    const executor_service plain({});
    BOOST_TEST(plain.core_threads() == sluice::available_cpus());
    BOOST_TEST(plain.max_threads() == plain.core_threads());
    BOOST_TEST(plain.keep_alive() == 60s);
    BOOST_CHECK(!plain.allow_core_timeout());
    BOOST_TEST(plain.stats().threads == 0);
    BOOST_CHECK_EQUAL(executor_service({.max_threads = 1}).core_threads(), 1U);
    BOOST_CHECK_EQUAL(executor_service({.core_threads = 0}).max_threads(), 1U);
    const auto fixed = sluice::make_fixed_thread_pool(3);
    BOOST_TEST(fixed.core_threads() == 3);
    BOOST_TEST(fixed.max_threads() == 3);
    BOOST_TEST(fixed.keep_alive() == 0s);

    auto single = sluice::make_single_thread_executor();
    CHECK_INVALID(single.set_max_threads(2), "single-thread");
    CHECK_INVALID(executor_service(sluice::options::single()).set_keep_alive(1s), "keep_alive");
    auto cached = sluice::make_cached_thread_pool();
    for (int i = 0; i < 20; ++i) {
        cached.execute(nothing);
        cached.wait_idle();
    }
    BOOST_CHECK_EQUAL(cached.stats().largest_threads, 1U);
    blocker().occupy(cached, 10);
    BOOST_CHECK_EQUAL(cached.stats().largest_threads, 10U);
}

BOOST_AUTO_TEST_CASE(bad_settings_name_the_field_and_change_nothing) {
    CHECK_INVALID(executor_service({.core_threads = -1}), "core_threads");
    CHECK_INVALID(executor_service({.max_threads = 0}), "max_threads");
    CHECK_INVALID(executor_service({.core_threads = 3, .max_threads = 2}), "core_threads (3)");
    CHECK_INVALID(executor_service({.keep_alive = -1s}), "keep_alive");
    CHECK_INVALID(executor_service({.keep_alive = 0s, .allow_core_timeout = true}), "allow_core_timeout");
    CHECK_INVALID(executor_service({.queue = queue::bounded(0)}), "queue");
    CHECK_INVALID(executor_service({.queue = queue::lockfree(-5)}), "queue");
    CHECK_INVALID(executor_service({.max_waiters = -1}), "max_waiters");
    CHECK_INVALID(executor_service({.slow_task_after = 1s}), "on_slow_task");
    CHECK_INVALID(executor_service({.slow_task_after = 0s}), "slow_task_after");
    using handler = std::function<void(sluice::task, executor_service&, error_code)>;
    CHECK_INVALID(executor_service({.on_reject = handler()}), "on_reject");

    executor_service s({.core_threads = 2, .max_threads = 4, .keep_alive = 0s});
    CHECK_INVALID(s.set_core_threads(5), "core_threads");
    CHECK_INVALID(s.set_max_threads(1), "max_threads");
    CHECK_INVALID(s.set_max_threads(-1), "max_threads");
    CHECK_INVALID(s.allow_core_timeout(true), "keep_alive");
    CHECK_INVALID(s.execute(std::function<void()>()), "empty");
    CHECK_INVALID(s.submit(static_cast<int (*)()>(nullptr)), "empty");
    CHECK_INVALID(s.execute(sluice::task()), "empty");
    CHECK_INVALID(asio::post(s, std::function<void()>()), "empty");
    BOOST_TEST(s.core_threads() == 2);
    BOOST_TEST(s.max_threads() == 4);
    BOOST_CHECK(!s.allow_core_timeout());
    BOOST_TEST(s.stats().submitted == 0);
}

BOOST_AUTO_TEST_CASE(endless_tasks_give_clamp_n_minus_q_workers) {
    for (const int capacity : {1, 3}) {
        for (const queue& q : bounded_queues(static_cast<std::size_t>(capacity))) {
            executor_service s({.core_threads = 2, .max_threads = 5, .queue = q, .on_reject = reject::discard});
            const blocker hold;
            hold.occupy(s);
            for (int n = 2; n <= 12; ++n) {
                s.execute(hold.task());
                BOOST_CHECK(std::cmp_equal(s.stats().threads, std::clamp(n - capacity, 2, 5)));
                BOOST_CHECK(std::cmp_equal(s.stats().rejected, std::max(0, n - capacity - 5)));
            }
        }
    }
}

BOOST_AUTO_TEST_CASE(simultaneous_submits_pass_no_limit) {
    for (int round = 0; round < 30; ++round) {
        for (const queue& q : bounded_queues(3)) {
            executor_service s({.core_threads = 2, .max_threads = 4, .queue = q, .on_reject = reject::discard});
            executor_service unbounded({.core_threads = 2, .max_threads = 4});
            const blocker hold;
            const auto submit = [&] {
                for (int i = 0; i < 5; ++i)
                    s.execute(hold.task()), unbounded.execute(hold.task());
            };
            race(submit, submit, submit);
            const sluice::statistics stats = s.stats();
            BOOST_TEST_REQUIRE(stats.largest_threads == 4);
            BOOST_TEST_REQUIRE(stats.queued == 3);
            BOOST_TEST_REQUIRE(stats.rejected == 8);
            BOOST_REQUIRE_EQUAL(unbounded.stats().largest_threads, 2U);
        }
    }
}

BOOST_AUTO_TEST_CASE(submit_against_shutdown_has_one_outcome) {
    for (int round = 0; round < 100; ++round) {
        for (const queue& q : bounded_queues(64)) {
            executor_service s({.core_threads = round % 3, .max_threads = 2, .queue = q});
            const probe p;
            std::atomic<int> refused{0};
            std::size_t returned = 0;
            const auto submit = [&] {
                for (int i = 0; i < 20; ++i)
                    refused += thrown_by([&] { s.execute(p.task()); }) == errc::shut_down;
            };
            race(submit, submit, [&] { round % 2 ? s.shutdown() : void(returned = s.shutdown_now().size()); });
            s.await_termination();
            BOOST_REQUIRE_EQUAL(p.runs() + refused + static_cast<int>(returned), 40);
            BOOST_REQUIRE(p.released());
            BOOST_REQUIRE(adds_up(s.stats()));
            BOOST_TEST_REQUIRE(s.stats().submitted == 40);
        }
    }
}

BOOST_AUTO_TEST_CASE(submit_against_the_last_workers_exit_gets_a_worker) {
    for (const queue& q : bounded_queues(8)) {
        executor_service s({.core_threads = 0, .keep_alive = 0s, .queue = q});
        std::atomic<int> done{0};
        for (int i = 1; i <= 1000; ++i) {
            if (i % 2)
                s.execute([&] { ++done; });
            else
                asio::post(s.io_executor(), [&] { ++done; });
            while (done != i)
                std::this_thread::yield();
        }
        await_threads(s, 0);
        BOOST_CHECK_EQUAL(s.stats().completed, 500U);
    }
}

BOOST_AUTO_TEST_CASE(workers_that_time_out_together_stop_at_core) {
    std::atomic<int> left{0};
    executor_service s({.core_threads = 2,
                        .max_threads = 8,
                        .keep_alive = std::chrono::hours::max(),
                        .queue = queue::handoff(),
                        .on_thread_stop = [&] { ++left; }});
    blocker().occupy(s, 8);
    s.wait_idle();
    BOOST_CHECK_EQUAL(s.stats().threads, 8U);
    s.set_keep_alive(1ms);
    await([&] { return left >= 6; });
    s.wait_idle();
    BOOST_CHECK_EQUAL(s.stats().threads, 2U);
    s.allow_core_timeout(true);
    await_threads(s, 0);
    BOOST_CHECK_EQUAL(s.submit([] { return 1; }).get(), 1);
}

BOOST_AUTO_TEST_CASE(resizing_under_load) {
    executor_service s({.core_threads = 1, .max_threads = 6});
    const blocker hold;
    hold.occupy(s);
    for (int i = 0; i < 2; ++i)
        s.execute(hold.task());
    s.set_core_threads(5); // only as many as are queued
    hold.await_started(3);
    BOOST_CHECK_EQUAL(s.stats().threads, 3U);
    BOOST_CHECK_EQUAL(s.prestart_all_core_threads(), 2U);
    s.set_core_threads(1);
    BOOST_CHECK_EQUAL(s.stats().threads, 5U);
    s.set_max_threads(1); // the idle surplus leaves at once, the busy after its task
    await_threads(s, 3);
    hold.release();
    await_threads(s, 1);
    BOOST_CHECK_EQUAL(s.submit([] { return 1; }).get(), 1);
}

BOOST_AUTO_TEST_CASE(a_thread_that_cannot_start_strands_nothing) {
    for (const bool throws : {false, true}) {
        std::atomic<int> allowed{0};
        std::atomic<int> errors{0};
        executor_service s({.core_threads = 2,
                            .max_threads = 3,
                            .queue = queue::bounded(1),
                            .on_error = count_into(errors),
                            .thread_factory = rationed(allowed, throws)});
        const probe p;
        std::atomic<int> refused{0};
        const auto submit = [&] { refused += thrown_by([&] { s.execute(p.task()); }) == errc::thread_start_failed; };
        race(submit, submit, submit);
        BOOST_TEST(refused == 3);
        BOOST_CHECK(p.released());
        BOOST_CHECK(!s.prestart_core_thread());
        BOOST_TEST((errors > 0) == throws);
        asio::post(s.io_executor(), p.task()); // it cannot be refused, so it waits for the next start
        CHECK_ERRC(s.wait_idle(), errc::thread_start_failed);

        allowed = 1;
        const blocker hold;
        hold.occupy(s);
        s.execute(p.task()); // the existing worker takes it
        CHECK_ERRC(s.execute(p.task()), errc::thread_start_failed);
        hold.release();
        s.shutdown();
        s.await_termination();
        BOOST_TEST(p.runs() == 2);
        BOOST_TEST(s.stats().largest_threads == 1);
        BOOST_CHECK(adds_up(s.stats()));
    }
}

BOOST_AUTO_TEST_CASE(threads_are_named) {
    journal<std::string> given;
    executor_service s({.name = "db", .thread_factory = [&](std::string name, std::function<void()> body) {
                            given.add(std::move(name));
                            return std::thread(std::move(body));
                        }});
    BOOST_CHECK_EQUAL(s.submit(own_name).get(), "db-1");
    CHECK_ITEMS(given.items(), "db-1");
#if defined(SLUICE_LINUX)
    constexpr std::size_t most_bytes = 15;
#elif defined(SLUICE_FREEBSD)
    constexpr std::size_t most_bytes = 19;
#else
    constexpr std::size_t most_bytes = 63;
#endif
    for (const std::string letter : {"a", "é"}) {
        std::string name;
        while (name.size() < 100)
            name += letter;
        const std::size_t kept = (most_bytes - 2) / letter.size() * letter.size();
        BOOST_CHECK_EQUAL(executor_service({.name = name}).submit(own_name).get(), name.substr(0, kept) + "-1");
    }
    BOOST_CHECK(executor_service().submit(own_name).get().starts_with("pool-"));
}

BOOST_AUTO_TEST_CASE(hooks_surround_tasks_and_threads) {
    journal<std::string> log;
    {
        executor_service s(
            {.core_threads = 1,
             .on_error = [&](const std::exception_ptr&) { log.add("error"); },
             .on_thread_start = log.adding("start"),
             .on_thread_stop = log.adding("stop"),
             .before_task = [&](std::string_view label) { log.add("before " + std::string(label)); },
             .after_task = [&](auto, const std::exception_ptr& e) { log.add(e ? "after, threw" : "after"); },
             .on_terminated = log.adding("terminated")});
        s.execute(explode);
        BOOST_CHECK_THROW(s.submit({.label = "x"}, explode).get(), boom);
        s.wait_idle();
        asio::post(s.io_executor(), log.adding("continuation"));
        s.wait_idle();
        BOOST_TEST(s.stats().failed == 2);
        BOOST_TEST(s.stats().completed == 2);
        BOOST_TEST(s.stats().continuations == 1);
    }
    CHECK_ITEMS(log.items(), "start", "before ", "after, threw", "error", "before x", "after", "continuation", "stop",
                "terminated");
}

BOOST_AUTO_TEST_CASE(an_unhandled_error_is_one_escaped_line_and_the_worker_lives) {
    executor_service s({.name = "a\n\"b", .core_threads = 1});
    const std::string text = stderr_of([&] {
        s.execute([] { throw std::runtime_error("x\ny"); });
        s.execute([] { throw 1; });
        s.wait_idle();
    });
    BOOST_CHECK_EQUAL(text, "sluice: error in \"a\\x0a\\\"b\": \"x\\x0ay\"\n"
                            "sluice: error in \"a\\x0a\\\"b\": \"an exception of unknown type\"\n");
    BOOST_TEST(s.stats().failed == 2);
    BOOST_TEST(s.stats().largest_threads == 1);
}

BOOST_AUTO_TEST_CASE(shutdown_waits_for_work_and_shutdown_now_does_not) {
    const probe p;
    {
        executor_service s({.core_threads = 0, .keep_alive = 1ms});
        auto guard = asio::make_work_guard(s);
        BOOST_CHECK_EQUAL(s.stats().threads, 1U);
        s.shutdown();
        BOOST_CHECK(s.is_shutdown());
        BOOST_CHECK(!s.await_termination(5ms));
        asio::post(s.io_executor(), p.task());
        guard.reset();
        BOOST_CHECK(s.await_termination(1h));
        BOOST_TEST(p.runs() == 1);
        asio::post(s.io_executor(), p.task()); // too late
    }
    {
        executor_service s({.core_threads = 1});
        const blocker hold;
        hold.occupy(s);
        asio::steady_timer timer(s, 1h);
        timer.async_wait([f = p.task()](error_code) { f(); });
        asio::post(s.io_executor(), p.task());
        BOOST_CHECK(s.shutdown_now().empty());
        BOOST_CHECK(s.await_termination());
        BOOST_TEST(hold.stopped() == 1);
        s.wait_idle();
    }
    BOOST_TEST(p.runs() == 1);
    BOOST_CHECK(p.released());
}

BOOST_AUTO_TEST_CASE(the_destructor_runs_tasks_and_abandons_the_rest) {
    for (int round = 0; round < 300; ++round) {
        for (const queue& q : bounded_queues(100)) {
            const probe tasks;
            const probe io;
            {
                executor_service s({.core_threads = 4, .queue = q});
                auto timer = std::make_shared<asio::steady_timer>(s, 1h);
                timer->async_wait([timer, f = io.task()](error_code) { f(); });
                for (int i = 0; i < 20; ++i)
                    s.execute(tasks.task());
            }
            BOOST_TEST_REQUIRE(tasks.runs() == 20);
            BOOST_TEST_REQUIRE(io.runs() == 0);
            BOOST_REQUIRE(io.released());
        }
    }
}

BOOST_AUTO_TEST_CASE(an_endless_continuation_does_not_hold_up_the_destructor) {
    std::atomic<int> turns{0};
    std::function<void()> again;
    executor_service s({.core_threads = 2});
    again = [&, io = s.io_executor()] { ++turns, asio::post(io, again); };
    again();
    await([&] { return turns > 100; });
    BOOST_CHECK(!s.is_shutdown());
}

#ifndef BOOST_ASIO_HAS_IOCP // only a POSIX reactor is polled by the workers
BOOST_AUTO_TEST_CASE(a_completion_starts_a_worker_even_if_it_is_never_queued) {
    for (int round = 0; round < 50; ++round) {
        std::atomic<bool> may_start{true};
        executor_service s({.core_threads = 2, .thread_factory = [&](const std::string&, std::function<void()> body) {
                                return may_start ? std::thread(std::move(body)) : std::thread();
                            }});
        asio::steady_timer timer(s, 0s);
        const blocker hold;
        s.execute([&] { // its worker then finds the completion by polling
            may_start = false;
            timer.async_wait([block = hold.task(true)](error_code) { block(); });
            may_start = true;
        });
        hold.await_started();
        BOOST_REQUIRE_EQUAL(s.stats().threads, 2U);
    }
}
#endif

BOOST_AUTO_TEST_CASE(a_task_gets_a_worker_though_a_continuation_takes_the_idle_one) {
    const sluice::options eager{.core_threads = 1, .max_threads = 4, .growth = sluice::growth::threads_first};
    for (int round = 0; round < 200; ++round) {
        executor_service s(round % 2 ? sluice::options::cached() : eager);
        s.submit(nothing);
        s.wait_idle();
        const blocker hold;
        sluice::future<void> f;
        if (round % 4 < 2)
            f = s.submit(nothing);
        asio::post(s.io_executor(), hold.task(true));
        if (!f.valid())
            f = s.submit(nothing);
        f.get();
        BOOST_REQUIRE_LE(s.stats().largest_threads, 3U);
    }
}

BOOST_AUTO_TEST_CASE(threads_first_is_exact_under_racing_submitters) {
    for (int round = 0; round < 100; ++round) {
        executor_service s({.core_threads = 2,
                            .max_threads = 8,
                            .growth = sluice::growth::threads_first,
                            .queue = queue::bounded(2),
                            .on_reject = reject::discard});
        s.prestart_all_core_threads();
        const blocker hold;
        const auto submit_two = [&] { s.execute(hold.task()), s.execute(hold.task()); };
        submit_two();
        hold.await_started(2);
        BOOST_REQUIRE_EQUAL(s.stats().threads, 2U); // idle workers first
        race(submit_two, submit_two);
        hold.await_started(6);
        BOOST_TEST_REQUIRE(s.stats().threads == 6);
        BOOST_TEST_REQUIRE(s.stats().queued == 0);
        race(submit_two, submit_two, submit_two);
        hold.await_started(8);
        BOOST_TEST_REQUIRE(s.stats().threads == 8);
        BOOST_TEST_REQUIRE(s.stats().queued == 2);
        BOOST_TEST_REQUIRE(s.stats().rejected == 2);
    }
}

BOOST_AUTO_TEST_SUITE_END()
