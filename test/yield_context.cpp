// Apart from the other suites, since it needs the compiled Boost.Context library.

#include "support/support.hpp"

#include <sluice/submit.hpp>
#include <sluice/task_group.hpp>

#include <boost/asio/io_context.hpp>
#include <boost/asio/spawn.hpp>

using namespace test;

BOOST_AUTO_TEST_CASE(every_operation_takes_a_yield_context) {
    sluice::executor_service s;
    asio::io_context io;
    int steps = 0;
    asio::spawn(
        io,
        [&](const asio::yield_context& yield) {
            steps += s.async_submit([] { return 1; }, yield);
            BOOST_CHECK_THROW(s.async_submit(explode, yield), boom);
            s.async_post(nothing, yield);
            s.submit(nothing).async_wait(yield);
            sluice::task_group g(s);
            g.run([&] { ++steps; });
            g.async_wait(yield);
            steps += s.submit([] { return 1; }).async_get(yield);
            steps += s.async_drain(1h, yield).clean;
            s.async_await_shutdown(yield);
            s.async_await_termination(yield);
            ++steps;
        },
        [](const std::exception_ptr& error) { BOOST_CHECK(!error); });
    io.run();
    BOOST_CHECK_EQUAL(steps, 5);
}

namespace {

// Runs `body` on a coroutine's stack, on a worker of `pool`.
void spawn_on(sluice::thread_pool& pool, std::function<void()> body) {
    asio::spawn(
        pool, [body = std::move(body)](const asio::yield_context&) { body(); }, [](const std::exception_ptr&) {});
}

int use_much_stack() {
    volatile char buffer[1 << 20];
    for (std::size_t i = sizeof buffer; i > 0; i -= 1024)
        buffer[i - 1] = 1;
    return buffer[1023];
}

} // namespace

BOOST_AUTO_TEST_CASE(a_wait_does_not_run_a_task_on_a_coroutines_small_stack) {
    sluice::thread_pool pool(2);
    int total = 0;
    spawn_on(pool, [&] {
        for (int i = 0; i < 100; ++i)
            total += sluice::submit(pool, use_much_stack).get();
    });
    pool.join();
    BOOST_TEST(total == 100);
}

BOOST_AUTO_TEST_CASE(it_does_if_no_other_worker_can_exist) {
    sluice::thread_pool pool(1);
    int result = 0;
    spawn_on(pool, [&] { result = sluice::submit(pool, [] { return 1; }).get(); });
    pool.join();
    BOOST_TEST(result == 1);
}

BOOST_AUTO_TEST_CASE(the_last_worker_to_block_in_this_way_throws) {
    sluice::thread_pool pool(2);
    const blocker both;
    journal<error_code> heard;
    for (int i = 0; i < 2; ++i) {
        spawn_on(pool, [&] {
            both.task()();
            heard.add(thrown_by([&] { sluice::submit(pool, nothing).get(); }));
        });
    }
    both.await_started(2);
    both.release();
    pool.join();
    CHECK_ITEMS(heard.items(), errc::would_deadlock, {});
}
