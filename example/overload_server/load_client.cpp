// Floods an overload_server on this machine, and accounts for every request that it sends.

#include "../common/command_line.hpp"
#include "../common/rethrow.hpp"
#include "primes.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>

#include <csignal>

#include <iostream>

namespace example {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;
using response = http::response<http::string_body>;

constexpr const char* help = R"(Usage: load_client [OPTION VALUE]...
Floods an overload_server on 127.0.0.1. SIGTERM ends the flood early.
Exits with 1 if a request is lost or a reply is wrong.

  --port N          the server's port (8080)
  --connections N   requests in flight at once (64)
  --requests N      stop sending after this many (5000)
  --seconds N       or after this long (10); a reply that takes 10 s more is lost
  --work N          each request counts the primes below N (100000)
  --reconnect N     connect again after N requests, or when the server says that it is closing (0: stop then)
)";

volatile std::sig_atomic_t is_interrupted = 0;

struct plan {
    std::uint16_t port = 8080;
    std::uint32_t connections = 64;
    std::uint32_t requests = 5'000;
    std::chrono::seconds time = 10s;
    std::uint32_t work = 100'000;
    std::uint32_t reconnect = 0;
};

std::optional<plan> parse_plan(int argc, char* argv[]) {
    plan result;
    for (command_line option(argc, argv); option.next();) {
        if (option.is("--help")) {
            std::cout << help;
            return std::nullopt;
        }
        if (option.is("--port"))
            result.port = static_cast<std::uint16_t>(option.number(1, 65'535));
        else if (option.is("--connections"))
            result.connections = option.number(1, 1'000);
        else if (option.is("--requests"))
            result.requests = option.number(1, 1'000'000);
        else if (option.is("--seconds"))
            result.time = std::chrono::seconds(option.number(1, 600));
        else if (option.is("--work"))
            result.work = option.number(0, 5'000'000); // the client works out the answer too
        else if (!option.read("--reconnect", result.reconnect, 0, 1'000'000))
            option.reject_unknown();
    }
    return result;
}

class flood {
public:
    explicit flood(const plan& p) : plan_(p), answer_(std::to_string(*count_primes_below(p.work)) + '\n') {}

    void run() {
        asio::co_spawn(io_, start(), rethrow);
        io_.run_until(end_ + 10s);
    }

    // Returns whether the server kept its promises.
    bool report() const {
        const std::uint32_t lost = sent_ - served_ - refused_ - wrong_;
        if (server_closed_)
            std::cout << "the server said that it is closing\n";
        std::cout << "served " << served_ << ", refused " << refused_ << ", lost " << lost << ", wrong " << wrong_
                  << "\n/health answered " << healthy_ << " of " << probes_ << ", the slowest in "
                  << std::chrono::ceil<std::chrono::milliseconds>(slowest_probe_).count() << " ms\n";
        return sent_ > 0 && lost == 0 && wrong_ == 0 && healthy_ == probes_;
    }

private:
    // A server that has stopped refuses connections, which would look like loss. So each has one exchange before the
    // flood begins; from then on, every request on it is owed a reply.
    asio::awaitable<void> start() {
        for (std::uint32_t i = 0; i <= plan_.connections; ++i) {
            tcp::socket& socket = sockets_.emplace_back(io_);
            co_await socket.async_connect(server_, asio::use_awaitable);
            co_await get(socket, "/health");
        }
        asio::co_spawn(io_, probe_health(sockets_.back()), log_failure);
        for (std::uint32_t i = 0; i < plan_.connections; ++i)
            asio::co_spawn(io_, request_work(sockets_[i]), log_failure);
    }

    asio::awaitable<void> request_work(tcp::socket& socket) {
        const std::string target = "/work?n=" + std::to_string(plan_.work);
        for (std::uint32_t count = 1; sending(socket); ++count) {
            ++sent_;
            const response reply = co_await get(socket, target);
            tally(reply);
            if (plan_.reconnect > 0 && count % plan_.reconnect == 0)
                socket.close();
            if (reply.result() != http::status::ok)
                co_await pause(); // far less than Retry-After asks for: this is a flood
        }
        socket.close();
    }

    asio::awaitable<void> probe_health(tcp::socket& socket) {
        while (sending(socket)) {
            ++probes_;
            const auto began = clock::now();
            const response reply = co_await get(socket, "/health");
            slowest_probe_ = std::max(slowest_probe_, clock::now() - began);
            if (reply.result() == http::status::ok)
                ++healthy_;
            co_await pause();
        }
        socket.close();
    }

    void tally(const response& reply) {
        if (reply.result() == http::status::ok && reply.body() == answer_) {
            ++served_;
        } else if (reply.result() == http::status::service_unavailable &&
                   parse_number(reply[http::field::retry_after], 0, UINT32_MAX)) {
            if (++refused_ == 1)
                std::cout << "the server is at capacity" << std::endl; // scripts wait for this line
        } else if (++wrong_ == 1) {
            std::cerr << "load_client: expected the count, or 503 with Retry-After, but got " << reply.result_int()
                      << ": " << reply.body() << '\n';
        }
    }

    asio::awaitable<response> get(tcp::socket& socket, std::string_view target) {
        const std::string request = "GET " + std::string(target) + " HTTP/1.1\r\nHost: localhost\r\n\r\n";
        if (!socket.is_open())
            co_await socket.async_connect(server_, asio::use_awaitable);
        co_await asio::async_write(socket, asio::buffer(request), asio::use_awaitable);
        boost::beast::flat_buffer buffer;
        response reply;
        co_await http::async_read(socket, buffer, reply, asio::use_awaitable);
        if (!reply.keep_alive()) {
            server_closed_ = true;
            socket.close();
        }
        co_return reply;
    }

    asio::awaitable<void> pause() {
        asio::steady_timer timer(io_, 20ms);
        co_await timer.async_wait(asio::use_awaitable);
    }

    bool sending(const tcp::socket& socket) const {
        return (socket.is_open() || plan_.reconnect > 0) && sent_ < plan_.requests && clock::now() < end_ &&
               !is_interrupted;
    }

    static void log_failure(std::exception_ptr error) {
        try {
            rethrow(error);
        } catch (const boost::system::system_error& e) {
            std::cerr << "load_client: no reply: " + e.code().message() + '\n';
        }
    }

    const plan plan_;
    const tcp::endpoint server_{asio::ip::address_v4::loopback(), plan_.port};
    const std::string answer_;
    const clock::time_point end_ = clock::now() + plan_.time;
    asio::io_context io_{1};
    std::vector<tcp::socket> sockets_;
    std::uint32_t sent_ = 0, served_ = 0, refused_ = 0, wrong_ = 0;
    std::uint32_t probes_ = 0, healthy_ = 0;
    clock::duration slowest_probe_{};
    bool server_closed_ = false;
};

} // namespace
} // namespace example

int main(int argc, char* argv[]) {
    try {
        const auto plan = example::parse_plan(argc, argv);
        if (!plan)
            return 0;
        std::signal(SIGTERM, [](int) { example::is_interrupted = 1; });
        example::flood flood(*plan);
        flood.run();
        return flood.report() ? 0 : 1;
    } catch (const example::usage_error& e) {
        std::cerr << "load_client: " << e.what() << "; see --help\n";
        return 2;
    } catch (const boost::system::system_error& e) {
        std::cerr << "load_client: cannot reach the server: " << e.code().message() << '\n';
        return 1;
    }
}
