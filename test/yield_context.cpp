// Apart from the other suites, since it needs the compiled Boost.Context library.

#include "support/support.hpp"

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
            steps += s.async_drain(1h, yield).clean;
            s.async_await_termination(yield);
            ++steps;
        },
        [](const std::exception_ptr& error) { BOOST_CHECK(!error); });
    io.run();
    BOOST_CHECK_EQUAL(steps, 4);
}
