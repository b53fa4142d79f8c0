#pragma once

#include <sluice/manual_clock.hpp>

#include <boost/asio/io_context.hpp>

namespace test {

// An io_context that the test's own thread runs, and virtual time.
struct polled_loop {
    // Runs all that is ready.
    void poll() {
        io.restart();
        io.poll();
    }

    void advance(sluice::duration d) {
        clock.advance(d);
        poll();
    }

    // Whether run() would wait for something.
    bool has_work() {
        poll();
        return !io.stopped();
    }

    boost::asio::io_context io;
    sluice::manual_clock clock;
};

} // namespace test
