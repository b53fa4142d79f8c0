// Starting and retiring workers: blocked ones do not stall what another thread could serve.

#include "support/support.hpp"

#include <sluice/scheduled_executor_service.hpp>

#include <boost/asio/detached.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_future.hpp>

#ifdef SLUICE_POSIX
#include <csignal>

#include <pthread.h>
#include <sched.h>
#endif

using namespace test;
using sluice::executor_service;

BOOST_AUTO_TEST_SUITE(service_growth)

std::vector<sluice::options> growing_on_demand(std::size_t max) {
    return {{.core_threads = 1, .max_threads = max, .growth = sluice::growth::threads_first},
            {.core_threads = 1, .max_threads = max, .queue = sluice::queue::handoff()}};
}

BOOST_AUTO_TEST_CASE(a_continuation_gets_a_worker_when_all_are_blocked) {
    for (const sluice::options& settings : growing_on_demand(8)) {
        event ran;
        executor_service s(settings);
        const blocker hold;
        hold.occupy(s);
        asio::post(s.io_executor(), [&] { ran.set(); });
        ran.wait();
        BOOST_TEST(s.stats().largest_threads >= 2U);
    }
}

BOOST_AUTO_TEST_CASE(pending_io_gets_a_worker_when_all_are_blocked) {
    for (const sluice::options& settings : growing_on_demand(2)) {
        for (const bool io_comes_first : {false, true}) {
            executor_service s(settings);
            const blocker hold;
            if (!io_comes_first)
                hold.occupy(s);
            asio::steady_timer timer(s, 1h);
            auto fired = timer.async_wait(asio::use_future);
            if (io_comes_first)
                hold.occupy(s);
            await([&] { return s.stats().threads == 2; });
            timer.cancel();
            BOOST_CHECK_THROW(fired.get(), boost::system::system_error);
        }
    }
}

BOOST_AUTO_TEST_CASE(a_due_run_gets_a_worker_when_all_are_blocked) {
    for (const sluice::options& settings : growing_on_demand(8)) {
        const probe beats;
        sluice::scheduled_executor_service s(settings);
        const blocker hold;
        hold.occupy(s);
        s.schedule_at_fixed_rate(0ms, 1ms, beats.task());
        await([&] { return beats.runs() >= 5; });
        BOOST_TEST(hold.stopped() == 0);
    }
}

BOOST_AUTO_TEST_CASE(blocked_continuations_add_workers_only_up_to_the_maximum) {
    for (const sluice::options& settings : growing_on_demand(3)) {
        executor_service s(settings);
        const blocker hold;
        for (int i = 0; i < 5; ++i)
            asio::post(s.io_executor(), hold.task());
        hold.await_started(3);
        BOOST_TEST(s.stats().continuations_queued == 2U);
        s.set_max_threads(4);
        hold.await_started(4);
        hold.release();
        s.wait_idle();
        BOOST_TEST(s.stats().largest_threads == 4U);
        BOOST_TEST(s.stats().continuations_queued == 0U);
    }
}

BOOST_AUTO_TEST_CASE(a_service_that_queues_first_does_not_grow_for_a_continuation) {
    executor_service s({.core_threads = 1, .max_threads = 4});
    const blocker hold;
    hold.occupy(s);
    asio::post(s.io_executor(), nothing);
    CHECK_ERRC(s.submit({.start_within = 50ms}, nothing).get(), errc::expired); // longer than a stall takes to notice
    BOOST_TEST(s.stats().largest_threads == 1U);
}

BOOST_AUTO_TEST_CASE(raising_the_maximum_serves_the_backlog) {
    for (const bool in_one_step : {false, true}) {
        executor_service s({.core_threads = 1, .growth = sluice::growth::threads_first});
        const blocker hold;
        for (int i = 0; i < 4; ++i)
            s.execute(hold.task());
        in_one_step ? s.resize(2, 8) : s.set_max_threads(8);
        BOOST_TEST(s.stats().threads >= 4U);
        hold.await_started(4);
    }
}

BOOST_AUTO_TEST_CASE(raising_the_maximum_admits_those_who_wait_at_a_hand_off) {
    executor_service s({.core_threads = 1, .queue = sluice::queue::handoff()});
    const blocker hold;
    for (int i = 0; i < 4; ++i)
        s.async_post(hold.task(), asio::detached);
    s.set_max_threads(4);
    hold.await_started(4);
    BOOST_TEST(s.stats().threads == 4U);
}

BOOST_AUTO_TEST_CASE(the_last_idle_worker_stays_for_pending_io) {
    executor_service s({.core_threads = 4, .keep_alive = 1ms, .allow_core_timeout = true});
    const blocker hold, others;
    hold.occupy(s);
    asio::steady_timer timer(s, 1h);
    auto fired = timer.async_wait(asio::use_future);
    others.occupy(s, 3);
    others.release();
    await([&] { return s.stats().threads <= 2; });
    s.set_max_threads(8); // it wakes the idle worker, which decides again
    executor_service elsewhere;
    CHECK_ERRC(elsewhere.submit({.timeout = 20ms}, run_until_stopped).get(), errc::timed_out); // many keep-alives
    BOOST_TEST(s.stats().threads == 2U);
    timer.cancel();
    BOOST_CHECK_THROW(fired.get(), boost::system::system_error);
    await([&] { return s.stats().threads == 1; });
}

BOOST_AUTO_TEST_CASE(resize_moves_both_sizes_in_either_direction) {
    executor_service s({.core_threads = 1});
    const blocker hold;
    for (int i = 0; i < 3; ++i)
        s.execute(hold.task());
    s.resize(3, 5);
    BOOST_TEST(s.core_threads() == 3U);
    BOOST_TEST(s.max_threads() == 5U);
    hold.await_started(3);
    s.resize(0, 1);
    CHECK_INVALID(s.resize(3, 2), "core_threads");
    CHECK_INVALID(s.resize(0, 0), "max_threads");
    CHECK_INVALID(s.resize(1, -1), "max_threads");
    BOOST_TEST(s.core_threads() == 0U);
    BOOST_TEST(s.max_threads() == 1U);
    hold.release();
    await([&] { return s.stats().threads == 1; });
    CHECK_INVALID(sluice::make_single_thread_executor().resize(2, 2), "resizable");
}

BOOST_AUTO_TEST_CASE(failed_starts_back_off_and_then_recover) {
    constexpr int tasks = 20'000;
    thread_supply threads;
    std::atomic<int> errors{0};
    const probe p;
    executor_service s({.core_threads = 2, .on_error = count_into(errors), .thread_factory = threads.factory()});
    s.prestart_core_thread();
    threads.is_exhausted = true;
    for (int i = 0; i < tasks; ++i)
        s.execute(p.task());
    s.wait_idle();
    BOOST_TEST(p.runs() == tasks);
    BOOST_TEST(errors >= 1);
    BOOST_TEST(errors < 200); // the pauses grow to a second, so this allows for longer than a test may take
    BOOST_TEST(threads.attempts == errors + 1);
    threads.is_exhausted = false;
    await([&] { return s.submit(nothing).get(), s.stats().threads == 2; });
}

BOOST_AUTO_TEST_CASE(the_async_calls_do_not_wait_for_another_threads_factory) {
    const blocker factory;
    const probe p;
    executor_service s({.core_threads = 1, .thread_factory = [&](const std::string&, std::function<void()> body) {
                            return factory.task(true)(), std::thread(std::move(body));
                        }});
    const std::jthread first([&] { s.execute(nothing); });
    factory.await_started();
    auto submitted = s.async_submit(p.task(), asio::use_future);
    auto posted = s.async_post(p.task(), asio::use_future);
    factory.release();
    submitted.get();
    posted.get();
    s.wait_idle();
    BOOST_TEST(p.runs() == 2);
}

BOOST_AUTO_TEST_CASE(a_task_that_was_queued_behind_a_failed_start_is_refused) {
    const blocker factory;
    executor_service s({.core_threads = 1,
                        .on_reject = sluice::reject::discard,
                        .thread_factory = [&](const std::string&, const std::function<void()>&) {
                            return factory.task(true)(), std::thread();
                        }});
    std::jthread first([&] { s.execute(nothing); });
    factory.await_started();
    event done;
    error_code heard;
    s.async_submit(nothing, [&](const std::exception_ptr& e) { heard = code_of(e), done.set(); });
    factory.release();
    done.wait();
    first.join();
    BOOST_TEST(heard == errc::thread_start_failed);
    BOOST_TEST(s.stats().rejected == 2U);
    BOOST_TEST(adds_up(s.stats()));
}

// ---- What a new thread starts with ----

BOOST_AUTO_TEST_CASE(a_factorys_thread_gets_the_workers_name_unless_it_has_taken_one) {
    for (const std::string own : {"", "mine"}) {
        const auto make = [&own](const std::string&, std::function<void()> body) {
            return std::thread([&own, body = std::move(body)] {
                if (!own.empty())
                    name_this_thread(own);
                body();
            });
        };
        name_this_thread("creator");
        executor_service s({.name = "svc", .core_threads = 1, .thread_factory = make});
        BOOST_TEST(s.submit(own_name).get() == (own.empty() ? "svc-1" : own));
    }
}

#ifdef SLUICE_LINUX // a thread inherits no affinity on Windows or macOS, and these calls are Linux's
void pin_to_one_cpu(pthread_t thread) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(static_cast<std::size_t>(sched_getcpu()), &cpus);
    pthread_setaffinity_np(thread, sizeof cpus, &cpus);
}

BOOST_AUTO_TEST_CASE(a_worker_has_the_affinity_of_the_thread_that_built_its_service) {
    thread_supply threads;
    for (const sluice::thread_factory& factory : {sluice::thread_factory(), threads.factory()}) {
        executor_service s({.core_threads = 1, .thread_factory = factory});
        std::vector<int> of_worker;
        std::vector<int> of_submitter;
        std::jthread([&] {
            pin_to_one_cpu(pthread_self());
            of_worker = s.submit(own_cpus).get();
            of_submitter = own_cpus();
        }).join();
        BOOST_TEST(of_worker == own_cpus());
        BOOST_TEST(of_submitter.size() == 1U);
    }
}

BOOST_AUTO_TEST_CASE(the_name_and_affinity_that_a_factory_gave_are_kept) {
    executor_service s({.core_threads = 1, .thread_factory = [](const std::string&, std::function<void()> body) {
                            std::thread thread(std::move(body));
                            pthread_setname_np(thread.native_handle(), "mine");
                            pin_to_one_cpu(thread.native_handle());
                            return thread;
                        }});
    BOOST_TEST(s.submit(own_name).get() == "mine");
    BOOST_TEST(s.submit(own_cpus).get().size() == 1U);
}
#endif

#ifdef SLUICE_POSIX // signal masks are POSIX's
bool blocks(int signal) {
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
    return sigismember(&blocked, signal) == 1;
}

BOOST_AUTO_TEST_CASE(helper_threads_block_signals_but_the_workers_that_they_start_do_not) {
    std::promise<bool> helper_blocks;
    std::once_flag once;
    executor_service s({.core_threads = 1,
                        .max_threads = 2,
                        .growth = sluice::growth::threads_first,
                        .slow_task_after = 1ms,
                        .on_slow_task = [&](std::string_view) {
                            const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGUSR1, SIGCHLD, SIGALRM};
                            std::call_once(once,
                                           [&] { helper_blocks.set_value(std::ranges::all_of(signals, blocks)); });
                        }});
    const blocker hold;
    hold.occupy(s);
    BOOST_TEST(helper_blocks.get_future().get());
    BOOST_TEST(asio::post(s.io_executor(), asio::use_future([] { return blocks(SIGTERM); })).get() == blocks(SIGTERM));
}
#endif

BOOST_AUTO_TEST_CASE(stack_size_is_that_of_each_worker) {
    constexpr std::size_t wanted = 20 << 20;
    BOOST_TEST(executor_service({.stack_size = wanted}).submit(own_stack_size).get() >= wanted);
    BOOST_TEST(executor_service({.core_threads = 1}).submit(own_stack_size).get() >= 1U << 20);
    thread_supply threads;
    CHECK_INVALID(executor_service({.thread_factory = threads.factory(), .stack_size = wanted}), "stack_size");
    CHECK_INVALID(executor_service({.stack_size = 1}), "stack_size");
    CHECK_INVALID(executor_service({.stack_size = -1}), "stack_size");
}

BOOST_AUTO_TEST_SUITE_END()
