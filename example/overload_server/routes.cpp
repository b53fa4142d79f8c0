#include "server.hpp"

#include "../common/command_line.hpp"
#include "primes.hpp"

#include <sluice/prometheus.hpp>

namespace example {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using http::status;

asio::awaitable<reply> work(server& app, std::string_view query, std::string_view tenant) {
    const auto limit = query.starts_with("?n=") ? parse_number(query.substr(3), 0, largest_limit) : std::nullopt;
    if (!limit)
        co_return reply{status::bad_request, "use /work?n=N, with N from 0 to " + std::to_string(largest_limit) + '\n'};

    // The token is how a time-out, a client that leaves and the end of the grace period get their worker back.
    const auto count = [n = *limit](std::stop_token stop) {
        if (const auto primes = count_primes_below(n, stop))
            return reply{status::ok, std::to_string(*primes) + '\n'};
        log("stopped the work of request " + std::to_string(request_id));
        return reply{status::service_unavailable, "stopped\n"};
    };
    if (*limit < app.config.inline_below)
        co_return count({});
    try {
        co_return co_await app.work.async_submit(
            {.label = "primes", .start_within = app.config.start_within, .timeout = app.config.timeout, .key = tenant},
            count);
    } catch (const sluice::rejected_error& e) { // the queue or the tenant's share is full, or the wait was too long
        co_return reply{status::service_unavailable, e.code().message() + '\n'};
    } catch (const sluice::cancelled_error& e) {
        co_return reply{status::service_unavailable, e.code().message() + '\n'};
    } catch (const sluice::timeout_error& e) {
        co_return reply{status::gateway_timeout, e.code().message() + '\n'};
    }
}

} // namespace

asio::awaitable<reply> route(server& app, const request_header& request) {
    if (request.method() != http::verb::get && request.method() != http::verb::head)
        co_return reply{status::method_not_allowed, "use GET\n"};
    std::string_view target = request.target();
    if (const auto scheme = target.find("://"); scheme < target.find('/')) // the absolute form: RFC 9112, 3.2.2
        target.remove_prefix(std::min(target.find_first_of("/?", scheme + 3), target.size()));

    const std::string_view path = target.substr(0, target.find('?'));
    if (path == "/work") // a real server would take the tenant from the client's credentials
        co_return co_await work(app, target.substr(path.size()), request["X-Tenant"]);
    if (path == "/health")
        co_return reply{status::ok, "ok\n"};
    if (path == "/metrics") {
        co_return reply{status::ok, sluice::prometheus_text(app.work, app.sessions, app.monitor),
                        sluice::prometheus_content_type};
    }
    co_return reply{status::not_found, "try /work?n=100000, /health or /metrics\n"};
}

} // namespace example
