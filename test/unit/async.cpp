// The asynchronous operations as Asio operations: tokens, executors, allocators and cancellation.

#include "support/counting_allocator.hpp"
#include "support/support.hpp"

#include <sluice/task_group.hpp>

#include <boost/asio/any_completion_handler.hpp>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/bind_allocator.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/experimental/parallel_group.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/io_context_strand.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_future.hpp>
#if BOOST_VERSION >= 108600
#include <boost/asio/cancel_after.hpp>
#endif

using namespace test;
using asio::use_awaitable;
using sluice::executor_service;

BOOST_AUTO_TEST_SUITE(async)

int seven() {
    return 7;
}

void run(asio::awaitable<void> coroutine) {
    asio::io_context io;
    auto done = asio::co_spawn(io, std::move(coroutine), asio::use_future);
    io.run();
    done.get();
}

// `start(handler)` begins an operation that can end once `finish()` is called.
void check_well_behaved(auto start, auto finish) {
    asio::io_context io;
    allocation_count count;
    int calls = 0;
    int live_in_call = -1;
    const auto handler = [&](auto...) {
        calls += io.get_executor().running_in_this_thread() ? 1 : 100;
        live_in_call = count.live;
    };
    asio::post(io, [&] {
        start(asio::bind_allocator(counting_allocator<void>(count), asio::bind_executor(io, handler)));
        BOOST_CHECK_EQUAL(calls, 0); // not inside the call, even on the handler's own executor
    });
    io.run_one();
    BOOST_CHECK(!io.stopped());
    BOOST_TEST(count.total > 0);
    finish();
    io.run();
    BOOST_TEST(calls == 1);
    BOOST_TEST(live_in_call == 0);
}

BOOST_AUTO_TEST_CASE(each_completes_once_on_its_executor_with_its_allocator) {
    for (const bool already_over : {false, true}) {
        executor_service s({.core_threads = 1, .queue = sluice::queue::bounded(2)});
        sluice::task_group g(s);
        const auto check = [&](auto start) {
            const blocker hold;
            if (!already_over)
                hold.occupy(s);
            check_well_behaved(start, [&] { hold.release(); });
            s.wait_idle();
        };
        if (already_over)
            s.shutdown();
        check([&](auto h) { s.async_submit(seven, h); });
        check([&](auto h) { s.async_post(nothing, h); });
        check([&](auto h) { s.try_submit(seven).async_wait(h); });
        check([&](auto h) { thrown_by([&] { g.run(nothing); }), g.async_wait(h); });
        check([&](auto h) { s.async_drain(1h, h); });
        check_well_behaved([&](auto h) { s.async_await_termination(h); }, nothing);
    }
}

BOOST_AUTO_TEST_CASE(every_kind_of_handler) {
    executor_service s;
    BOOST_CHECK_EQUAL(s.async_submit(seven, asio::use_future).get(), 7);
    BOOST_CHECK_EQUAL(*s.async_submit([] { return std::make_unique<int>(1); }, asio::use_future).get(), 1);
    s.async_submit(nothing, asio::detached);

    std::string label = "a label that is too long for a small string";
    auto later = s.async_submit(
        {.label = label}, [&] { return s.workers().at(0).label + s.workers().back().label; }, asio::deferred);
    label.assign(100, 'x');
    const std::string seen = std::move(later)(asio::use_future).get();
    BOOST_CHECK(seen.find("too long") != std::string::npos);

    asio::io_context io;
    asio::io_context::strand old_style(io);
    int sum = 0;
    const auto add = [&](const std::exception_ptr&, int n) { sum += n; };
    s.async_submit(seven, asio::bind_executor(old_style, add));
    s.async_submit(seven, asio::any_completion_handler<void(std::exception_ptr, int)>(asio::bind_executor(io, add)));
    io.run();
    BOOST_CHECK_EQUAL(sum, 14);

    event done;
    bool on_worker = true;
    s.async_submit(
        nothing, [&](const std::exception_ptr&) { on_worker = s.io_executor().running_in_this_thread(), done.set(); });
    BOOST_CHECK(done.wait());
    BOOST_CHECK(!on_worker);
    CHECK_INVALID(s.async_submit(std::function<void()>(), asio::detached), "empty");
}

asio::awaitable<void> offload(executor_service& s, const blocker& hold) {
    using namespace asio::experimental::awaitable_operators;
    const int value = co_await s.async_submit(seven, use_awaitable);
    const auto [error] = co_await s.async_submit(explode, asio::as_tuple(use_awaitable));
    BOOST_TEST(value == 7);
    BOOST_CHECK(error);

    const auto [a, b] = co_await (s.async_submit(seven, use_awaitable) && s.async_submit(seven, use_awaitable));
    BOOST_CHECK_EQUAL(a + b, 14);

    auto endless = hold.task();
    auto once_started = [&hold] { return hold.await_started(), 1; };
    const auto winner =
        co_await (s.async_submit(std::move(endless), use_awaitable) || s.async_submit(once_started, use_awaitable));
    BOOST_TEST(winner.index() == 1);
    BOOST_TEST(hold.stopped() == 1);

    auto f = s.submit(explode);
    co_await f.async_wait(use_awaitable);
    BOOST_CHECK(f.is_done());
}

BOOST_AUTO_TEST_CASE(coroutines_and_their_operators) {
    executor_service s({.core_threads = 2});
    const blocker hold;
    run(offload(s, hold));
}

BOOST_AUTO_TEST_CASE(parallel_group_cancels_the_loser) {
    executor_service s({.core_threads = 1});
    const blocker hold;
    hold.occupy(s);
    asio::io_context io;
    asio::steady_timer timer(io, 0s);
    error_code loser;
    asio::experimental::make_parallel_group(s.async_submit(seven, asio::deferred), timer.async_wait(asio::deferred))
        .async_wait(
            asio::experimental::wait_for_one(),
            asio::bind_executor(io, [&](auto, const std::exception_ptr& e, int, error_code) { loser = code_of(e); }));
    io.run();
    BOOST_TEST(loser == errc::cancelled);
    BOOST_TEST(s.stats().cancelled == 1);
}

#if BOOST_VERSION >= 108600
asio::awaitable<void> give_up(executor_service& s) {
    const auto [error, value] = co_await s.async_submit(seven, asio::cancel_after(1ms, asio::as_tuple(use_awaitable)));
    BOOST_TEST(code_of(error) == errc::cancelled);
    BOOST_TEST(value == 0);
    const auto [aborted] = co_await s.async_await_termination(asio::cancel_after(1ms, asio::as_tuple(use_awaitable)));
    BOOST_CHECK(aborted == asio::error::operation_aborted);
}

BOOST_AUTO_TEST_CASE(cancel_after_fires_while_the_workers_are_stuck) {
    executor_service s({.core_threads = 1});
    const blocker hold;
    hold.occupy(s);
    run(give_up(s));
}
#endif

struct cancellable {
    auto token(auto handler) { return asio::bind_cancellation_slot(signal.slot(), asio::bind_executor(io, handler)); }

    void cancel_and_finish(asio::cancellation_type type = asio::cancellation_type::terminal) {
        signal.emit(type);
        io.restart();
        io.run();
        signal.emit(type); // too late, and harmless
    }

    asio::io_context io;
    asio::cancellation_signal signal;
    executor_service s{{.core_threads = 1, .queue = sluice::queue::bounded(1)}};
    blocker hold;
};

BOOST_FIXTURE_TEST_CASE(cancelling_async_submit_withdraws_or_stops, cancellable) {
    int result = 0;
    s.async_submit([&] { return hold.task()(), 5; }, token([&](const std::exception_ptr&, int n) { result = n; }));
    hold.await_started();
    signal.emit(asio::cancellation_type::total);
    BOOST_TEST(io.poll() == 0);
    BOOST_TEST(hold.stopped() == 0);
    cancel_and_finish();
    BOOST_TEST(result == 5);
    BOOST_TEST(hold.stopped() == 1);

    hold.occupy(s);
    const probe p;
    error_code heard;
    s.async_submit(p.task(), token([&](const std::exception_ptr& e) { heard = code_of(e); }));
    cancel_and_finish(asio::cancellation_type::total);
    BOOST_TEST(heard == errc::cancelled);
    BOOST_CHECK(p.released());
    BOOST_TEST(s.stats().queued == 0);
}

BOOST_FIXTURE_TEST_CASE(cancelling_a_wait_leaves_what_it_waits_for, cancellable) {
    auto f = s.submit(hold.task());
    std::vector<error_code> heard;
    const auto note = [&](error_code e) { heard.push_back(e); };
    f.async_wait(token(note));
    cancel_and_finish();
    s.async_await_termination(token(note));
    cancel_and_finish();
    CHECK_ITEMS(heard, asio::error::operation_aborted, asio::error::operation_aborted);
    BOOST_CHECK(!f.is_done());
    BOOST_CHECK(!s.is_shutdown());

    hold.await_started();
    s.execute(nothing);
    sluice::drain_report report{.clean = true};
    s.async_drain(1h, token([&](sluice::drain_report r) { report = std::move(r); }));
    cancel_and_finish();
    BOOST_CHECK(!report.clean);
    BOOST_TEST(report.dropped == 0);
    BOOST_TEST(report.still_running.size() == 1);
    BOOST_TEST(s.stats().queued == 1);
}

BOOST_FIXTURE_TEST_CASE(cancelling_a_groups_wait_cancels_the_group, cancellable) {
    sluice::task_group g(s);
    g.run(hold.task());
    hold.await_started();
    error_code heard;
    g.async_wait(token([&](const std::exception_ptr& e) { heard = code_of(e); }));
    cancel_and_finish();
    BOOST_TEST(heard == errc::cancelled);
    BOOST_TEST(hold.stopped() == 1);

    g.run(explode);
    bool failed = false;
    g.async_wait(token([&](const std::exception_ptr& e) { failed = e != nullptr; }));
    io.restart();
    io.run();
    BOOST_CHECK(failed);
}

BOOST_FIXTURE_TEST_CASE(cancelling_async_post_gives_up_its_place, cancellable) {
    hold.occupy(s);
    s.execute(nothing);
    const probe p;
    error_code heard;
    s.async_post(p.task(), token([&](error_code e) { heard = e; }));
    cancel_and_finish();
    BOOST_TEST(heard == asio::error::operation_aborted);
    BOOST_CHECK(p.released());
    BOOST_TEST(s.stats().cancelled == 1);
}

BOOST_AUTO_TEST_CASE(a_completion_outlives_the_service_or_dies_with_its_executor) {
    const probe p;
    {
        asio::io_context io;
        std::optional<executor_service> s(std::in_place);
        auto handler = asio::bind_executor(io, [f = p.task()](auto...) { f(); });
        s->async_submit(seven, handler);
        s->async_await_termination(handler);
        s.reset();
        io.run_one();
    }
    BOOST_TEST(p.runs() == 1);
    BOOST_CHECK(p.released());
}

asio::awaitable<bool> drain_own(executor_service& s) {
    try {
        co_await s.async_drain(1h, use_awaitable);
    } catch (const sluice::deadlock_error&) {
        co_return true;
    }
    co_return false;
}

BOOST_AUTO_TEST_CASE(awaiting_the_end_on_the_service_itself_is_refused) {
    executor_service s;
    const auto ignore = [](auto) {};
    CHECK_ERRC(s.async_await_termination(asio::bind_executor(s.get_executor(), ignore)), errc::would_deadlock);
    CHECK_ERRC(s.async_drain(1s, asio::bind_executor(asio::make_strand(s), ignore)), errc::would_deadlock);
    BOOST_CHECK(asio::co_spawn(s, drain_own(s), asio::use_future).get());
    BOOST_CHECK(!s.is_shutdown());
}

BOOST_AUTO_TEST_SUITE_END()
