#include "settings.hpp"

#include "../common/command_line.hpp"

#include <iostream>

namespace example {
namespace {

constexpr const char* help = R"(Usage: overload_server [OPTION VALUE]...
Serves /work?n=N (counts the primes below N), /health and /metrics until SIGTERM or SIGINT.

  --address IP          where to listen (127.0.0.1)
  --port N              0 takes any free port (8080)
  --threads N           workers (one for each CPU)
  --queue N             requests that may wait for a worker; more get 503 (16)
  --start-within-ms N   a request that waits longer gets 503 (1000)
  --timeout-ms N        a request that is not done by then gets 504 (5000)
  --idle-ms N           how long a connection may stay silent (30000)
  --transfer-ms N       how long a client may take to send a request, or to take a reply (5000)
  --linger-ms N         how long a closing connection waits for what is already on its way (1000)
  --grace-ms N          how long accepted work may go on after the signal (10000)
)";

boost::asio::ip::address parse_address(const std::string& text) {
    boost::system::error_code error;
    auto address = boost::asio::ip::make_address(text, error);
    if (error)
        throw usage_error("--address takes an IPv4 or IPv6 address, not '" + text + "'");
    return address;
}

} // namespace

std::optional<settings> parse_settings(int argc, char* argv[]) {
    settings result;
    command_line option(argc, argv);
    const auto milliseconds = [&] { return std::chrono::milliseconds(option.number(1, 86'400'000)); };
    while (option.next()) {
        if (option.is("--help")) {
            std::cout << help;
            return std::nullopt;
        }
        if (option.is("--address"))
            result.address = parse_address(option.text());
        else if (option.is("--port"))
            result.port = static_cast<std::uint16_t>(option.number(0, 65'535));
        else if (option.is("--threads"))
            result.threads = option.number(1, 1'024);
        else if (option.is("--queue"))
            result.queue = option.number(1, 1'000'000);
        else if (option.is("--start-within-ms"))
            result.start_within = milliseconds();
        else if (option.is("--timeout-ms"))
            result.timeout = milliseconds();
        else if (option.is("--idle-ms"))
            result.idle = milliseconds();
        else if (option.is("--transfer-ms"))
            result.transfer = milliseconds();
        else if (option.is("--linger-ms"))
            result.linger = milliseconds();
        else if (option.is("--grace-ms"))
            result.grace = milliseconds();
        else
            option.reject_unknown();
    }
    return result;
}

} // namespace example
