// An HTTP server that stays responsive past its capacity. Event loops do the I/O, a pool does the CPU work, and a
// limiter stands in front of each. Clients over the first limit wait to be accepted, and over the second they get 503.

#include "../common/command_line.hpp"
#include "../common/rethrow.hpp"
#include "server.hpp"

#include <sluice/async_drain.hpp>
#include <sluice/async_serve.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/signal_set.hpp>

#include <csignal>

namespace example {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;

auto carry_request_id() {
    return sluice::carry([] { return request_id; }, [](std::uint64_t id) { request_id = id; });
}

void log_error(std::exception_ptr error) {
    try {
        std::rethrow_exception(std::move(error));
    } catch (const boost::system::system_error& e) { // connections catch their own
        log("cannot accept: " + e.code().message());
    } catch (const std::exception& e) {
        log(std::string("dropped a connection: ") + e.what());
    }
}

asio::awaitable<void> stop_on_signal(server& app, asio::signal_set& signals, bool& is_clean) {
    co_await signals.async_wait(asio::use_awaitable);
    // The sessions come first, so that a request that is still arriving can have its work done.
    const auto reports = co_await sluice::async_drain(app.config.grace, std::tie(app.sessions, app.work));
    is_clean = reports[0].clean;
    if (is_clean)
        std::cout << "drained: " << app.work.stats().completed << " completed\n";
    else
        std::cout << "out of time: " << reports[0].still_running.size() + reports[0].dropped
                  << " connections cut short\n";
}

// Returns whether all the accepted work was finished.
bool run(const settings& config) {
    server app(config);
    asio::signal_set signals(app.loops[0], SIGINT, SIGTERM);
    tcp::acceptor acceptor = listen(app.loops[0], config);
    const auto handler = [&app](tcp::socket socket) { return serve_client(app, std::move(socket)); };
    sluice::async_serve(acceptor, app.sessions, handler, asio::detached);
    bool is_clean = false;
    asio::co_spawn(app.loops[0], stop_on_signal(app, signals, is_clean), rethrow);
    std::cout << "listening on " << acceptor.local_endpoint() << std::endl;
    app.loops.run(); // until the drain has ended and the last reply is written
    return is_clean;
}

} // namespace

server::server(settings options)
    : config(std::move(options)), loops({.name = "io", .loops = config.loops}),
      cpu({.name = "cpu", .threads = config.threads}),
      work(cpu, {.name = "work",
                 .limit = config.threads,
                 .queue = sluice::queue::bounded(config.queue),
                 .limit_per_key = config.tenant_threads.value_or((config.threads + 1) / 2),
                 .queue_per_key = config.tenant_queue.value_or((config.queue + 1) / 2),
                 .shed = sluice::shedding{config.shed_target(), 5 * config.shed_target()},
                 .context = carry_request_id(),
                 .timings = true}),
      sessions(loops,
               {.name = "sessions", .limit = config.connections, .on_error = log_error, .context = carry_request_id()}),
      monitor({.stall_after = config.stall,
               .on_stall = [](std::string_view loop) { log("loop " + std::string(loop) + " is stalled"); }}) {
    monitor.watch(loops);
}

} // namespace example

int main(int argc, char* argv[]) {
#ifdef SIGPIPE
    std::signal(SIGPIPE, SIG_IGN); // losing the reader of the log is no reason to die
#endif
    try {
        const auto config = example::parse_settings(argc, argv);
        return !config || example::run(*config) ? 0 : 1;
    } catch (const example::usage_error& e) {
        example::log(e.what() + std::string("; see --help"));
        return 2;
    } catch (const std::exception& e) {
        example::log(e.what());
        return 1;
    }
}
