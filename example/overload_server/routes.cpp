#include "routes.hpp"

#include "../common/command_line.hpp"
#include "primes.hpp"

#include <sluice/prometheus.hpp>

#include <boost/asio/use_awaitable.hpp>

namespace example {
namespace {

namespace asio = boost::asio;
using boost::beast::http::status;

asio::awaitable<reply> work(std::string_view query, sluice::executor_service& workers, const settings& config) {
    const auto limit = query.starts_with("?n=") ? parse_number(query.substr(3), 0, largest_limit) : std::nullopt;
    if (!limit)
        co_return reply{status::bad_request, "use /work?n=N, with N from 0 to " + std::to_string(largest_limit) + '\n'};

    // The token is how the time-out and the end of the grace period get their worker back. The lambda has a name since
    // g++ 12.2 corrupts temporaries that own memory inside a co_await expression.
    auto count = [n = *limit](std::stop_token stop) { return count_primes_below(n, stop); };
    try {
        const auto primes = co_await workers.async_submit(
            {.label = "primes", .start_within = config.start_within, .timeout = config.timeout}, std::move(count),
            asio::use_awaitable);
        if (primes)
            co_return reply{status::ok, std::to_string(*primes) + '\n'};
        co_return reply{status::service_unavailable, "stopped by the shutdown\n"};
    } catch (const sluice::rejected_error& e) { // the queue is full, the wait was too long, or the drain has begun
        co_return reply{status::service_unavailable, e.code().message() + '\n'};
    } catch (const sluice::timeout_error& e) {
        co_return reply{status::gateway_timeout, e.code().message() + '\n'};
    }
}

} // namespace

asio::awaitable<reply> route(std::string_view target, sluice::executor_service& workers, const settings& config) {
    const std::string_view path = target.substr(0, target.find('?'));
    if (path == "/work")
        co_return co_await work(target.substr(path.size()), workers, config);
    if (path == "/health")
        co_return reply{status::ok, "ok\n"};
    if (path == "/metrics")
        co_return reply{status::ok, sluice::prometheus_text(workers), sluice::prometheus_content_type};
    co_return reply{status::not_found, "try /work?n=100000, /health or /metrics\n"};
}

} // namespace example
