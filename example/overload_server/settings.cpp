#include "settings.hpp"

#include "../common/command_line.hpp"

#include <iostream>

namespace example {
namespace {

constexpr const char* help = R"(Usage: overload_server [OPTION VALUE]...
Serves /work?n=N (counts the primes below N), /health and /metrics until SIGTERM or SIGINT.
With LISTEN_FDS=1 it takes descriptor 3 as its listening socket, so that it can be replaced without losing a request.

  --address IP          where to listen (127.0.0.1)
  --port N              0 takes any free port (8080)
  --loops N             event loops (one for each CPU)
  --connections N       connections served at once; more wait to be accepted (10000)
  --threads N           workers (one for each CPU)
  --queue N             requests that may wait for a worker; more get 503 (16)
  --tenant-threads N    workers for the requests that have the same X-Tenant field (half of --threads)
  --tenant-queue N      requests of one tenant that may wait (half of --queue)
  --inline-below N      smaller counts are done on the event loop, which they block (0)
  --shed-ms N           the longest wait once overload has lasted five times this (a tenth of --start-within-ms)
  --start-within-ms N   a request that waits longer gets 503 (1000)
  --timeout-ms N        a request that is not done by then gets 504 (5000)
  --idle-ms N           how long a connection may stay silent (30000)
  --transfer-ms N       how long a client may take to send a request, or to take a reply (5000)
  --linger-ms N         how long a closing connection waits for what is already on its way (1000)
  --grace-ms N          how long accepted work may go on after the signal (10000)
  --stall-ms N          a loop that is blocked this long is named in the log (1000)
)";

boost::asio::ip::address parse_address(const std::string& text) {
    boost::system::error_code error;
    auto address = boost::asio::ip::make_address(text, error);
    if (error)
        throw usage_error("--address takes an IPv4 or IPv6 address, not '" + text + "'");
    return address;
}

// Returns false if `option` is none of these.
bool read_number(command_line& option, settings& s) {
    constexpr std::uint32_t day = 86'400'000;
    return option.read("--port", s.port, 0, 65'535) || option.read("--loops", s.loops, 1, 1'024) ||
           option.read("--connections", s.connections, 1, 1'000'000) || option.read("--threads", s.threads, 1, 1'024) ||
           option.read("--queue", s.queue, 1, 1'000'000) ||
           option.read("--tenant-threads", s.tenant_threads, 1, 1'024) ||
           option.read("--tenant-queue", s.tenant_queue, 1, 1'000'000) ||
           option.read("--inline-below", s.inline_below, 0, UINT32_MAX) || option.read("--shed-ms", s.shed, 1, day) ||
           option.read("--start-within-ms", s.start_within, 1, day) || option.read("--timeout-ms", s.timeout, 1, day) ||
           option.read("--idle-ms", s.idle, 1, day) || option.read("--transfer-ms", s.transfer, 1, day) ||
           option.read("--linger-ms", s.linger, 1, day) || option.read("--grace-ms", s.grace, 1, day) ||
           option.read("--stall-ms", s.stall, 1, day);
}

} // namespace

std::optional<settings> parse_settings(int argc, char* argv[]) {
    settings result;
    command_line option(argc, argv);
    while (option.next()) {
        if (option.is("--help")) {
            std::cout << help;
            return std::nullopt;
        }
        if (option.is("--address"))
            result.address = parse_address(option.text());
        else if (!read_number(option, result))
            option.reject_unknown();
    }
    return result;
}

} // namespace example
