// Where a handler with no executor runs, who waits for it, and cancel_after.

#include "support/coroutines.hpp"
#include "support/hosts.hpp"
#include "support/polled_loop.hpp"

#include <sluice/async_drain.hpp>
#include <sluice/limiter.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/detached.hpp>
#if BOOST_VERSION >= 108600
#include <boost/asio/cancel_after.hpp>
#endif

using namespace test;
using sluice::executor_service;
using sluice::limiter;

BOOST_AUTO_TEST_SUITE(default_executor)

// One type for all, so that each operation is instantiated once.
struct plain {
    void operator()(auto&&...) const { f(); }
    std::function<void()> f;
};

constexpr int operations = 7;

void start_each_operation(limiter& l, const plain& handler) {
    l.async_submit(nothing, handler);
    l.async_post(nothing, handler);
    l.async_acquire(handler);
    l.async_await_shutdown(handler);
    l.async_await_termination(handler);
    l.async_drain(1h, handler);
    sluice::async_drain(1h, std::tie(l), handler);
}

BOOST_FIXTURE_TEST_CASE(a_limiters_handlers_run_on_its_executor_and_count_as_its_work, polled_loop) {
    const auto strand = asio::make_strand(io);
    limiter l(strand);
    int calls = 0;
    start_each_operation(l, {[&] { calls += strand.running_in_this_thread(); }});
    io.run();
    BOOST_TEST(calls == operations);
}

BOOST_AUTO_TEST_CASE(on_an_io_pool_that_is_the_first_loop) {
    sluice::io_pool loops({.loops = 3});
    limiter l(loops, {.limit = 3});
    std::atomic<int> calls{0};
    start_each_operation(l, {[&] { calls += loops[0].get_executor().running_in_this_thread(); }});
    loops.run();
    BOOST_TEST(calls == operations);
}

BOOST_AUTO_TEST_CASE(on_a_service_they_run_elsewhere_and_so_survive_its_end) {
    executor_service s({.core_threads = 1});
    limiter l(asio::make_strand(s));
    const blocker hold;
    hold.occupy(s);
    std::atomic<int> calls{0};
    start_each_operation(l, {[&] { calls += s.io_executor().running_in_this_thread() ? 100 : 1; }});
    s.shutdown_now();
    await([&] { return calls >= operations; });
    BOOST_TEST(calls == operations);
}

BOOST_FIXTURE_TEST_CASE(a_drain_of_several_follows_the_first, polled_loop) {
    limiter l(io);
    executor_service s;
    std::atomic<int> here{0}, elsewhere{0};
    const plain note{[&] { ++(io.get_executor().running_in_this_thread() ? here : elsewhere); }};
    sluice::async_drain(1h, std::tie(l, s), note);
    io.run();
    BOOST_TEST(here == 1);
    sluice::async_drain(1h, std::tie(s, l), note);
    await([&] { return elsewhere == 1; });
}

void dawdle() {
    for (int i = 0; i < 200; ++i)
        std::this_thread::yield();
}

BOOST_AUTO_TEST_CASE(join_and_the_destructor_wait_for_the_handlers) {
    for (int round = 0; round < 50; ++round) {
        std::atomic<int> calls{0};
        const plain slow{[&] { dawdle(), ++calls; }};
        std::optional<executor_service> s(std::in_place, sluice::options{.core_threads = 1});
        s->async_submit(nothing, slow);
        s->async_submit({.start_within = 20us}, nothing, slow);
        s->async_post(nothing, slow);
        limiter(*s).async_submit(nothing, slow);
        round % 2 == 0 ? s->join() : s.reset();
        BOOST_TEST_REQUIRE(calls == 4);
    }
}

BOOST_AUTO_TEST_CASE(join_accepts_the_tasks_that_handlers_offer) {
    executor_service s({.core_threads = 1});
    const probe work;
    plain again;
    again.f = [&] {
        dawdle();
        if (work.runs() < 20 && !s.is_shutdown())
            s.async_submit(work.task(), again);
    };
    again();
    s.join();
    BOOST_TEST(work.runs() == 20);
}

BOOST_AUTO_TEST_CASE(they_do_not_wait_for_their_caller) {
    executor_service joined;
    std::atomic<int> calls{0};
    const blocker both;
    for (int i = 0; i < 2; ++i)
        joined.async_submit(nothing, plain{[&] { both.task()(), joined.join(), ++calls; }});
    both.await_started(2);
    both.release();
    await([&] { return calls == 2; });

    for (const bool by_task : {false, true}) {
        auto s = std::make_unique<executor_service>();
        event is_offered, is_gone;
        const std::function<void()> destroy = [&] { is_offered.wait(), s.reset(), is_gone.set(); };
        s->async_submit(by_task ? destroy : nothing, plain{by_task ? nothing : destroy});
        is_offered.set();
        BOOST_TEST(is_gone.wait());
    }
}

BOOST_AUTO_TEST_CASE(they_return_although_every_system_thread_is_in_one) {
    const int callers = static_cast<int>(asio::query(asio::system_executor(), asio::execution::occupancy)) + 1;
    std::atomic<int> calls{0}, returns{0};
    executor_service joined;
    event are_offered;
    for (int i = 0; i < callers; ++i)
        joined.async_submit(nothing, plain{[&] { are_offered.wait(), joined.join(), ++returns; }});
    are_offered.set();
    await([&] { return returns == callers; });

    const blocker all;
    for (int i = 1; i < callers; ++i) {
        asio::post(asio::system_executor(), [&] {
            all.task()();
            executor_service().async_submit(nothing, plain{[&] { ++calls; }});
            --returns;
        });
    }
    all.await_started(callers - 1);
    all.release();
    await([&] { return returns == 1; });
    BOOST_TEST(calls == callers - 1);
}

BOOST_AUTO_TEST_CASE(nor_for_the_handler_of_a_task_that_was_handed_back) {
    event done;
    std::vector<sluice::task> kept;
    {
        executor_service s({.core_threads = 1});
        const blocker hold;
        hold.occupy(s);
        s.async_submit(nothing, plain{[&] { done.set(); }});
        kept = s.shutdown_now();
        s.join();
    }
    kept.at(0)();
    BOOST_TEST(done.wait());
}

// The first handler keeps join() among the handlers until the second task has been queued.
BOOST_AUTO_TEST_CASE(even_if_join_was_already_waiting_for_that_handler) {
    for (int round = 0; round < 20; ++round) {
        executor_service s({.core_threads = 1});
        const blocker first, hold;
        event done;
        s.async_submit(nothing, plain{first.task()});
        first.await_started();
        std::thread joiner([&] { s.join(); });
        dawdle();
        hold.occupy(s);
        s.async_submit(nothing, plain{[&] { done.set(); }});
        first.release();
        dawdle();
        std::vector<sluice::task> kept = s.shutdown_now();
        joiner.join();
        kept.at(0)();
        BOOST_TEST(done.wait());
    }
}

BOOST_FIXTURE_TEST_CASE(total_cancellation_leaves_the_task_of_async_get_alone, polled_loop) {
    sluice::promise<int> answer;
    asio::cancellation_signal signal;
    int got = 0;
    const auto keep = [&](const std::exception_ptr&, int n) { got = n; };
    answer.get_future().async_get(asio::bind_cancellation_slot(signal.slot(), asio::bind_executor(io, keep)));
    signal.emit(asio::cancellation_type::total);
    BOOST_TEST(!answer.get_stop_token().stop_requested());
    BOOST_TEST(answer.set_value(7));
    poll();
    BOOST_TEST(got == 7);
}

#if BOOST_VERSION >= 108600

// `start(limit, work)` returns when its operation has completed. The work ends at about the time of the limit.
void race_with_the_timer(const std::function<void(std::chrono::microseconds, const std::function<void()>&)>& start) {
    for (int i = 0; i < 500; ++i) {
        start(i % 5 == 0 ? 0us : 150us, [i] {
            for (const auto end = std::chrono::steady_clock::now() + i * 600ns;
                 std::chrono::steady_clock::now() < end;) {
            }
        });
    }
}

BOOST_AUTO_TEST_CASE(under_cancel_after_each_operation_completes_once) {
    executor_service s({.core_threads = 1});
    sluice::thread_pool pool(2);
    limiter l(pool);
    for (sluice::task_service* service : std::array<sluice::task_service*, 2>{&s, &l}) {
        std::atomic<int> started{0}, calls{0};
        const plain count{[&] { ++calls; }};
        race_with_the_timer([&](auto limit, const auto& work) {
            ++started;
            service->async_submit(work, asio::cancel_after(limit, count));
            await([&] { return calls >= started; });
        });
        race_with_the_timer([&](auto limit, const auto& work) {
            ++started;
            service->async_submit(work, asio::cancel_after(limit, asio::bind_executor(asio::make_strand(pool), count)));
            await([&] { return calls >= started; });
        });
        race_with_the_timer([&](auto limit, const auto& work) {
            BOOST_CHECK_NO_THROW(service->async_submit(work, asio::cancel_after(limit, future_errc())).get());
        });
        service->join();
        BOOST_TEST(calls == started);
    }
}

BOOST_AUTO_TEST_CASE(a_timer_that_fires_before_the_operation_has_started_still_cancels_it) {
    executor_service s;
    const auto code = [](error_code e) { return e; };
    for (int i = 0; i < 300; ++i)
        BOOST_TEST(s.async_await_shutdown(asio::cancel_after(0s, asio::use_future(code))).get() ==
                   error_code(asio::error::operation_aborted));
}

BOOST_AUTO_TEST_CASE(a_handler_that_blocks_under_cancel_after_holds_up_no_other_timer) {
    executor_service s;
    for (const auto limit : {0h, 1h}) { // the timer's handler comes first, or last
        const blocker hold;
        const auto block = [&](const std::exception_ptr&) { hold.task()(); };
        auto blocked = s.async_submit(nothing, asio::cancel_after(limit, asio::use_future(block)));
        hold.await_started();
        const auto code = [](error_code e) { return e; };
        BOOST_TEST(s.async_await_shutdown(asio::cancel_after(1ms, asio::use_future(code))).get() ==
                   error_code(asio::error::operation_aborted));
        hold.release();
        blocked.get();
    }
}

BOOST_FIXTURE_TEST_CASE(under_cancel_after_a_handler_keeps_its_default_executor, polled_loop) {
    limiter l(io);
    const std::function<void()> work = nothing;
    int calls = 0;
    l.async_submit(work, asio::cancel_after(1h, plain{[&] { calls += io.get_executor().running_in_this_thread(); }}));
    io.run();
    BOOST_TEST(calls == 1);

    executor_service s;
    s.async_submit(work, asio::cancel_after(1h, plain{[&] { dawdle(), ++calls; }}));
    s.join();
    BOOST_TEST(calls == 2);
}

#endif

BOOST_AUTO_TEST_SUITE_END()
