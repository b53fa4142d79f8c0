// What every task_service promises, checked on a service and on limiters over each kind of executor.

#include "support/support.hpp"

#include <sluice/completion_service.hpp>
#include <sluice/limiter.hpp>
#include <sluice/prometheus.hpp>
#include <sluice/task_group.hpp>
#include <sluice/thread_pool.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/thread_pool.hpp>

#include <numeric>

BOOST_AUTO_TEST_SUITE(task_service_conformance)

using namespace test;
using sluice::task_service;

struct settings {
    sluice::queue queue = sluice::queue::unbounded();
    sluice::rejection_handler on_reject = sluice::reject::abort;
    sluice::error_handler on_error = {};
    sluice::error_handler on_unobserved = {};
    bool timings = false;
    bool carries = false;
    std::optional<sluice::shedding> shed = {};
};

class running_loop {
public:
    explicit running_loop(int threads) {
        while (threads-- > 0)
            threads_.emplace_back([this] { io.run(); });
    }

    asio::io_context io;

private:
    std::vector<std::jthread> threads_;
    asio::executor_work_guard<asio::io_context::executor_type> guard_{io.get_executor()};
};

thread_local int request_id = 0;

template <class Options>
Options options_from(const settings& given) {
    Options result{.name = "subject"};
    result.queue = given.queue;
    result.on_reject = given.on_reject;
    result.on_error = given.on_error;
    result.on_unobserved = given.on_unobserved;
    result.timings = given.timings;
    result.shed = given.shed;
    if (given.carries)
        result.context = sluice::carry([] { return request_id; }, [](int id) { request_id = id; });
    return result;
}

// Calls `check` with each kind of service. All run one function at a time.
void on_every_service(const settings& given, const std::function<void(task_service&)>& check) {
    const auto run = [&](const char* kind, task_service&& service) {
        BOOST_TEST_CONTEXT(kind) {
            check(service);
            service.shutdown_now();
            BOOST_TEST(service.await_termination());
            const sluice::statistics last = service.stats();
            BOOST_TEST(adds_up(last));
            BOOST_TEST(last.active == 0U);
            BOOST_TEST(last.queued == 0U);
        }
    };
    auto one_thread = options_from<sluice::options>(given);
    one_thread.core_threads = 1;
    run("a service", sluice::executor_service(one_thread));

    const auto limit_of_1 = options_from<sluice::limiter_options>(given);
    run("a limiter on an io_context with one thread", sluice::limiter(running_loop(1).io.get_executor(), limit_of_1));
    run("a limiter on an io_context with four", sluice::limiter(running_loop(4).io.get_executor(), limit_of_1));
    run("a limiter on a strand", sluice::limiter(asio::make_strand(running_loop(2).io.get_executor()), limit_of_1));
    {
        asio::thread_pool pool(2);
        run("a limiter on asio::thread_pool", sluice::limiter(pool, limit_of_1));
    }
    {
        sluice::thread_pool pool(2);
        run("a limiter on sluice::thread_pool", sluice::limiter(pool, limit_of_1));
    }
    sluice::executor_service host({.core_threads = 2});
    run("a limiter on a service", sluice::limiter(host, limit_of_1));
}

// Keeps a service busy until it is released or destroyed.
struct occupied : blocker {
    explicit occupied(task_service& service, bool stubborn = false) {
        service.execute({.label = "blocker"}, task(stubborn));
        await_started();
    }
};

// Keeps the arguments of a completion handler, which runs even while a limiter's executor is held up.
template <class... Args>
class completion {
public:
    auto handler() const {
        return asio::bind_executor(asio::system_executor(), [s = state_](Args... args) {
            s->arguments = {std::move(args)...};
            s->done.set();
        });
    }

    template <std::size_t I = 0>
    auto get() const {
        state_->done.wait();
        return std::get<I>(state_->arguments);
    }

private:
    struct state {
        event done;
        std::tuple<Args...> arguments;
    };
    std::shared_ptr<state> state_ = std::make_shared<state>();
};

asio::awaitable<void> pause(std::chrono::nanoseconds length) {
    asio::steady_timer timer(co_await asio::this_coro::executor, length);
    co_await timer.async_wait(asio::use_awaitable);
}

BOOST_AUTO_TEST_CASE(values_and_exceptions_reach_their_readers) {
    std::atomic<int> errors{0};
    std::atomic<int> unobserved{0};
    on_every_service({.on_error = count_into(errors), .on_unobserved = count_into(unobserved)}, [&](task_service& s) {
        errors = unobserved = 0;
        BOOST_TEST(s.name() == "subject");
        BOOST_TEST(s.submit([] { return 42; }).get() == 42);
        BOOST_CHECK_THROW(s.submit(explode).get(), boom);
        s.execute(explode);
        s.submit(explode);
        s.wait_idle();
        BOOST_TEST(errors == 1);
        BOOST_TEST(unobserved == 1);
        BOOST_TEST(s.stats().completed == 4U);
        BOOST_TEST(s.stats().failed == 3U);
    });
}

BOOST_AUTO_TEST_CASE(tasks_run_in_order_and_see_each_other) {
    on_every_service({}, [](task_service& s) {
        std::vector<int> expected(500);
        std::iota(expected.begin(), expected.end(), 0);
        std::vector<int> seen;
        for (const int i : expected)
            s.execute([&seen, i] { seen.push_back(i); });
        s.wait_idle();
        BOOST_TEST(seen == expected, boost::test_tools::per_element());
    });
}

BOOST_AUTO_TEST_CASE(a_full_queue_of_any_kind_refuses) {
    for (const sluice::queue& queue : bounded_queues(2)) {
        on_every_service({.queue = queue}, [](task_service& s) {
            const occupied busy(s);
            const probe accepted;
            const probe refused;
            s.execute(accepted.task());
            s.execute(accepted.task());
            BOOST_CHECK_EXCEPTION(s.execute(refused.task()), sluice::rejected_error, mentions("subject"));
            BOOST_TEST(s.try_submit(refused.task()).error() == error_code(errc::queue_full));
            BOOST_TEST(refused.released());
            BOOST_TEST(s.stats().active == 1U);
            BOOST_TEST(s.stats().queued == 2U);
            BOOST_TEST(s.stats().rejected == 2U);
            busy.release();
            s.wait_idle();
            BOOST_TEST(accepted.runs() == 2);
            BOOST_TEST(refused.runs() == 0);
        });
    }
}

BOOST_AUTO_TEST_CASE(priorities_order_the_queue_and_choose_the_victim) {
    on_every_service({.queue = sluice::queue::priority(8)}, [](task_service& s) {
        journal<int> order;
        const occupied busy(s);
        for (const int priority : {2, 1, 4, 3})
            s.execute({.priority = priority}, order.adding(priority));
        BOOST_TEST(s.evict_oldest().has_value());
        busy.release();
        s.wait_idle();
        CHECK_ITEMS(order.items(), 4, 3, 2);
    });
}

BOOST_AUTO_TEST_CASE(discard_oldest_evicts) {
    on_every_service({.queue = sluice::queue::bounded(1), .on_reject = sluice::reject::discard_oldest},
                     [](task_service& s) {
                         const occupied busy(s);
                         const auto older = s.submit(nothing);
                         const auto newer = s.submit(nothing);
                         CHECK_ERRC(older.get(), errc::evicted);
                         busy.release();
                         newer.get();
                         BOOST_TEST(s.stats().evicted == 1U);
                     });
}

BOOST_AUTO_TEST_CASE(a_rejection_handler_gets_the_task) {
    std::vector<std::string> seen;
    const auto handler = [&](sluice::task t, error_code why) {
        seen = {std::string(t.label()), why.message()};
        t();
    };
    on_every_service({.queue = sluice::queue::bounded(1), .on_reject = handler}, [&](task_service& s) {
        seen.clear();
        const occupied busy(s);
        s.execute(nothing);
        BOOST_TEST(s.submit({.label = "extra"}, [] { return 7; }).get() == 7);
        CHECK_ITEMS(seen, "extra", error_code(errc::queue_full).message());
    });
}

BOOST_AUTO_TEST_CASE(block_for_gives_up) {
    on_every_service({.queue = sluice::queue::bounded(1), .on_reject = sluice::reject::block_for(1ms)},
                     [](task_service& s) {
                         const occupied busy(s);
                         s.execute(nothing);
                         CHECK_ERRC(s.execute(nothing), errc::queue_full);
                     });
}

BOOST_AUTO_TEST_CASE(async_post_waits_for_room_and_is_not_overtaken) {
    on_every_service({.queue = sluice::queue::bounded(1)}, [](task_service& s) {
        journal<int> order;
        const occupied busy(s);
        const completion<error_code> second;
        const completion<error_code> third;
        s.execute(order.adding(1));
        s.async_post(order.adding(2), second.handler());
        s.async_post(order.adding(3), third.handler());
        s.set_queue_capacity(2);
        BOOST_TEST(!second.get());
        BOOST_TEST(s.try_submit(order.adding(4)).error() == error_code(errc::queue_full));
        busy.release();
        BOOST_TEST(!third.get());
        s.wait_idle();
        CHECK_ITEMS(order.items(), 1, 2, 3);
    });
}

BOOST_AUTO_TEST_CASE(a_cancel_frees_the_queue_or_stops_the_task) {
    on_every_service({.queue = sluice::queue::bounded(1)}, [](task_service& s) {
        const blocker busy;
        const probe waiting;
        const auto running = s.submit(busy.task());
        busy.await_started();
        BOOST_TEST(s.submit(waiting.task()).cancel());
        BOOST_TEST(waiting.released());
        const auto next = s.submit(nothing);
        BOOST_TEST(running.cancel_and_wait());
        BOOST_TEST(busy.stopped() == 1);
        next.get();
        BOOST_TEST(s.stats().cancelled == 1U);
    });
}

BOOST_AUTO_TEST_CASE(async_submit_delivers_and_can_be_cancelled) {
    on_every_service({}, [](task_service& s) {
        const occupied busy(s);
        const auto answer = [] { return 42; };
        const completion<std::exception_ptr, int> kept;
        const completion<std::exception_ptr, int> cancelled;
        asio::cancellation_signal signal;
        s.async_submit(answer, asio::bind_cancellation_slot(signal.slot(), cancelled.handler()));
        s.async_submit(answer, kept.handler());
        signal.emit(asio::cancellation_type::total);
        BOOST_TEST(code_of(cancelled.get()) == error_code(errc::cancelled));
        busy.release();
        BOOST_TEST(kept.get<1>() == 42);
    });
}

BOOST_AUTO_TEST_CASE(deadlines_fire_while_the_service_is_stuck) {
    on_every_service({}, [](task_service& s) {
        const occupied busy(s, true);
        const probe late;
        CHECK_ERRC(s.submit({.start_within = 1ms}, late.task()).get(), errc::expired);
        CHECK_ERRC(s.submit({.timeout = 1ms}, late.task()).get(), errc::timed_out);
        BOOST_TEST(s.stats().expired == 2U);
        busy.release();
        s.wait_idle();
        await([&] { return late.released(); });
        BOOST_TEST(late.runs() == 0);
    });
}

BOOST_AUTO_TEST_CASE(shedding_needs_no_deadline) {
    on_every_service({.shed = sluice::shedding{1ms, 2ms}}, [](task_service& s) {
        const blocker busy;
        for (auto first = s.submit(busy.task()); busy.started() == 0; std::this_thread::yield()) {
            if (first.is_done()) // it was shed itself, on a slow machine
                first = s.submit(busy.task());
        }
        CHECK_ERRC(s.submit(nothing).get(), errc::expired);
    });
}

BOOST_AUTO_TEST_CASE(shutdown_runs_what_was_accepted) {
    on_every_service({}, [](task_service& s) {
        const occupied busy(s);
        const completion<error_code> shut_down;
        const completion<error_code> terminated;
        s.async_await_shutdown(shut_down.handler());
        s.async_await_termination(terminated.handler());
        const auto accepted = s.submit([] { return 1; });
        s.shutdown();
        BOOST_TEST(s.is_shutdown());
        BOOST_TEST(!shut_down.get());
        CHECK_ERRC(s.execute(nothing), errc::shut_down);
        BOOST_TEST(!s.await_termination(1ms));
        busy.release();
        BOOST_TEST(!terminated.get());
        BOOST_TEST(s.is_terminated());
        BOOST_TEST(accepted.get(0s) == 1);
    });
}

BOOST_AUTO_TEST_CASE(shutdown_now_hands_back_and_stops) {
    on_every_service({}, [](task_service& s) {
        const occupied busy(s);
        const auto first = s.submit([] { return 1; });
        const auto second = s.submit([] { return 2; });
        std::vector<sluice::task> left = s.shutdown_now();
        BOOST_TEST_REQUIRE(left.size() == 2U);
        left.front()();
        left.clear();
        BOOST_TEST(first.get() == 1);
        CHECK_ERRC(second.get(), errc::shut_down);
        s.await_termination();
        BOOST_TEST(busy.stopped() == 1);
        BOOST_TEST(s.stats().drained == 2U);
    });
}

BOOST_AUTO_TEST_CASE(a_drain_names_what_outlasts_its_grace) {
    on_every_service({}, [](task_service& s) {
        const occupied busy(s, true);
        const auto dropped = s.submit(nothing);
        const completion<sluice::drain_report> drained;
        s.async_drain(1ms, drained.handler());
        const sluice::drain_report report = drained.get();
        BOOST_TEST(!report.clean);
        BOOST_TEST(report.dropped == 1U);
        CHECK_ITEMS(report.still_running, "blocker");
        CHECK_ERRC(dropped.get(), errc::shut_down);
    });
}

BOOST_AUTO_TEST_CASE(join_accepts_tasks_until_none_is_left) {
    on_every_service({}, [](task_service& s) {
        int left = 50;
        std::function<void()> link = [&] {
            if (--left > 0)
                s.execute(link);
        };
        s.execute(link);
        s.join();
        BOOST_TEST(left == 0);
        BOOST_TEST(s.is_terminated());
    });
}

BOOST_AUTO_TEST_CASE(a_task_cannot_wait_for_its_own_service) {
    on_every_service({}, [](task_service& s) {
        CHECK_ERRC(s.submit([&] { s.wait_idle(); }).get(), errc::would_deadlock);
        CHECK_ERRC(s.submit([&] { s.join(); }).get(), errc::would_deadlock);
        CHECK_ERRC(s.submit([&] { s.await_termination(); }).get(), errc::would_deadlock);
    });
}

BOOST_AUTO_TEST_CASE(bulk_calls_and_groups_take_any_service) {
    on_every_service({.timings = true}, [](task_service& s) {
        const std::vector<std::function<int()>> calls = {[]() -> int { explode(); }, [] { return 2; }};
        const auto all = s.invoke_all(calls);
        BOOST_CHECK_THROW(all[0].get(), boom);
        BOOST_TEST(all[1].get() == 2);
        BOOST_TEST(s.invoke_any(calls) == 2);

        const probe member;
        sluice::task_group group(s);
        group.run(member.task());
        group.wait();
        BOOST_TEST(member.runs() == 1);

        sluice::completion_service<int> results(s);
        results.submit(calls[1]);
        BOOST_TEST(results.take().get() == 2);

        s.wait_idle();
        BOOST_TEST(s.timings()->queue_wait.samples() == 6U);
        BOOST_TEST(s.timings()->run_time.samples() == 6U);
        BOOST_TEST(sluice::prometheus_text(s).find("\"subject\"") != std::string::npos);
    });
}

BOOST_AUTO_TEST_CASE(a_coroutine_is_active_until_it_ends_or_is_stopped) {
    on_every_service({}, [](task_service& s) {
        const auto answer = []() -> asio::awaitable<int> {
            co_await pause(10us);
            co_return 42;
        };
        BOOST_TEST(s.submit(answer).get() == 42);
        s.wait_idle();

        event started;
        const auto sleeper = s.submit([&] { return started.set(), pause(1h); });
        started.wait();
        BOOST_TEST(s.stats().active == 1U);
        s.shutdown_now();
        CHECK_ERRC(sleeper.get(), errc::cancelled);
    });
}

BOOST_AUTO_TEST_CASE(a_request_context_goes_with_its_task) {
    on_every_service({.carries = true}, [](task_service& s) {
        journal<int> seen;
        const auto note = [&] { seen.add(request_id); };
        const auto changes = [&]() -> asio::awaitable<void> {
            note();
            request_id = 4;
            co_await pause(10us);
            note();
        };
        request_id = 1;
        s.execute(note);
        request_id = 2;
        s.submit(note);
        request_id = 3;
        s.submit(changes).get();
        BOOST_TEST(std::exchange(request_id, 0) == 3);
        CHECK_ITEMS(seen.items(), 1, 2, 3, 4);
    });
}

BOOST_AUTO_TEST_CASE(every_task_of_a_race_has_one_outcome) {
    on_every_service({.queue = sluice::queue::bounded(4)}, [](task_service& s) {
        constexpr unsigned each = 200;
        const probe work;
        const auto offer = [&] {
            for (unsigned i = 0; i < each; ++i) {
                const auto f = s.try_submit({.start_within = i % 3 == 0 ? 20us : 1h}, work.task());
                if (i % 4 == 0)
                    f.cancel();
                if (i % 8 == 7)
                    f.wait();
            }
        };
        race(offer, offer);
        s.join();
        BOOST_TEST(s.stats().submitted == 2 * each);
        BOOST_TEST(s.stats().completed == static_cast<unsigned>(work.runs()));
        await([&] { return work.released(); });
    });
}

BOOST_AUTO_TEST_SUITE_END()
