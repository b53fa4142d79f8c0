// A hedged request. It asks one replica, asks a second if the first has not answered in time, takes the first answer
// and cancels the other call. The client and both replicas share one thread, so none of them can be blocking it.

#include "common/rethrow.hpp"

#include <sluice/async_serve.hpp>
#include <sluice/limiter.hpp>
#include <sluice/when.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>

#include <iostream>
#include <string>
#include <vector>

namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using namespace std::chrono_literals;

asio::awaitable<std::string> read_line(tcp::socket& socket) {
    std::string text;
    const std::size_t size =
        co_await asio::async_read_until(socket, asio::dynamic_buffer(text, 1024), '\n', asio::use_awaitable);
    co_return text.substr(0, size);
}

asio::awaitable<void> write_line(tcp::socket& socket, std::string_view line) {
    co_await asio::async_write(socket, asio::buffer(line), asio::use_awaitable);
}

// This replica hangs. It lets a connection go only when the client does, so the program could not end if the losing
// call were not cancelled.
asio::awaitable<void> north(tcp::socket socket) {
    char ignored = 0;
    for (boost::system::error_code error; !error;)
        co_await socket.async_read_some(asio::buffer(&ignored, 1), asio::redirect_error(asio::use_awaitable, error));
}

asio::awaitable<void> west(tcp::socket socket) {
    co_await read_line(socket);
    co_await write_line(socket, "42, from west\n");
}

// A call that is cancelled during its delay never connects, so a quick first answer costs the second replica nothing.
asio::awaitable<std::string> ask(tcp::endpoint replica, std::chrono::milliseconds delay) {
    const auto executor = co_await asio::this_coro::executor;
    asio::steady_timer timer(executor, delay);
    co_await timer.async_wait(asio::use_awaitable);
    tcp::socket socket(executor);
    co_await socket.async_connect(replica, asio::use_awaitable);
    co_await write_line(socket, "What is the answer?\n");
    co_return co_await read_line(socket);
}

// when_any passes over a call that fails, and cancels the one that is still under way.
sluice::future<std::string> ask_hedged(sluice::limiter& calls, const tcp::endpoint& first,
                                       const tcp::endpoint& second) {
    std::vector<sluice::future<std::string>> answers;
    answers.push_back(calls.submit({.timeout = 10s}, [first] { return ask(first, 0ms); }));
    answers.push_back(calls.submit({.timeout = 10s}, [second] { return ask(second, 50ms); }));
    return sluice::when_any(std::move(answers));
}

asio::awaitable<void> print_answer(sluice::future<std::string> answer, sluice::limiter& replicas) {
    std::cout << co_await std::move(answer).async_get();
    replicas.shutdown();
}

} // namespace

int main() {
    try {
        asio::io_context io;
        const tcp::endpoint any_port(asio::ip::address_v4::loopback(), 0);
        tcp::acceptor first(io, any_port);
        tcp::acceptor second(io, any_port);
        sluice::limiter replicas(io, {.name = "replicas", .limit = 100});
        sluice::async_serve(first, replicas, north, asio::detached);
        sluice::async_serve(second, replicas, west, asio::detached);

        sluice::limiter calls(io, {.name = "calls", .limit = 100});
        asio::co_spawn(io, print_answer(ask_hedged(calls, first.local_endpoint(), second.local_endpoint()), replicas),
                       example::rethrow);
        io.run();
    } catch (const std::exception& e) {
        std::cerr << "replicas: no answer: " << e.what() << '\n';
        return 1;
    }
}
