// An HTTP server that stays responsive past its capacity. One thread does all the I/O; a bounded service does the CPU
// work, and what it refuses becomes a 503. routes.cpp has the offloading.

#include "../common/command_line.hpp"
#include "../common/rethrow.hpp"
#include "listener.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <csignal>
#include <iostream>

namespace example {
namespace {

namespace asio = boost::asio;

asio::awaitable<void> drain_on_signal(asio::signal_set& signals, listener& front, sluice::executor_service& workers,
                                      sluice::duration grace, sluice::drain_report& report) {
    co_await signals.async_wait(asio::use_awaitable);
    front.stop();
    report = co_await workers.async_drain(grace, asio::use_awaitable);
}

// Returns whether all the accepted work was finished.
bool serve(const settings& config) {
    asio::io_context io(1);
    sluice::executor_service workers({
        .name = "work",
        .core_threads = config.threads,
        .queue = sluice::queue::bounded(config.queue),
        .timings = true,
    });
    listener front(io, workers, config);
    asio::signal_set signals(io, SIGINT, SIGTERM);
    sluice::drain_report report;

    asio::co_spawn(io, front.run(), rethrow);
    asio::co_spawn(io, drain_on_signal(signals, front, workers, config.grace, report), rethrow);
    std::cout << "listening on " << front.endpoint() << std::endl;
    io.run(); // until the drain has ended and the last reply is written

    if (report.clean)
        std::cout << "drained: " << workers.stats().completed << " completed\n";
    else
        std::cout << "out of time: " << report.dropped << " dropped, " << report.still_running.size() << " stopped\n";
    return report.clean;
}

} // namespace
} // namespace example

int main(int argc, char* argv[]) {
    std::signal(SIGPIPE, SIG_IGN); // losing the reader of the log is no reason to die
    try {
        const auto config = example::parse_settings(argc, argv);
        return !config || example::serve(*config) ? 0 : 1;
    } catch (const example::usage_error& e) {
        std::cerr << "overload_server: " << e.what() << "; see --help\n";
        return 2;
    } catch (const std::exception& e) {
        std::cerr << "overload_server: " << e.what() << '\n';
        return 1;
    }
}
