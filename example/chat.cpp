// A chat server: each line that a client sends goes to every client. Each client's outbox is a limiter of 1 with a
// bounded queue, so writes never overlap, and a client that stops reading loses its oldest messages and costs nobody
// else anything.
//
//     chat --port N    serves on the loopback address
//     chat             checks itself

#include "common/command_line.hpp"

#include <sluice/async_serve.hpp>
#include <sluice/limiter.hpp>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/write.hpp>

#include <future>
#include <iostream>
#include <list>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace asio = boost::asio;
using asio::ip::tcp;
using namespace std::chrono_literals;

namespace {

constexpr int outbox_capacity = 64;
constexpr std::size_t longest_line = 4096;
constexpr auto without_throwing = asio::as_tuple(asio::use_awaitable);

using message = std::shared_ptr<const std::string>;

class client {
public:
    client(asio::io_context& io, tcp::socket socket)
        : socket_(std::make_shared<tcp::socket>(std::move(socket))),
          outbox_(io, {.limit = 1,
                       .queue = sluice::queue::bounded(outbox_capacity),
                       .on_reject = sluice::reject::discard_oldest}) {
        // Otherwise the kernel would keep megabytes of stale messages for a client that does not read.
        socket_->set_option(tcp::socket::send_buffer_size(32 * 1024));
        socket_->set_option(tcp::no_delay(true));
    }

    tcp::socket& socket() { return *socket_; }

    // The outbox's destructor cancels a write, but does not wait for it, so the task shares the socket. A failed write
    // needs no handling: the session's read fails too.
    void send(message text) {
        outbox_.execute([socket = socket_, text = std::move(text)]() -> asio::awaitable<void> {
            co_await asio::async_write(*socket, asio::buffer(*text), without_throwing);
        });
    }

private:
    std::shared_ptr<tcp::socket> socket_;
    sluice::limiter outbox_;
};

// All of it runs on the one thread that runs `io`.
class chat_server {
public:
    chat_server(asio::io_context& io, std::uint16_t port)
        : io_(io), acceptor_(io, {asio::ip::address_v4::loopback(), port}) {
        sluice::async_serve(
            acceptor_, sessions_, [this](tcp::socket s) { return session(std::move(s)); }, asio::detached);
    }

    tcp::endpoint endpoint() const { return acceptor_.local_endpoint(); }
    // Makes run() return. It may be called from any thread.
    void stop() { sessions_.shutdown_now(); }

private:
    asio::awaitable<void> session(tcp::socket socket) {
        const auto self = std::make_shared<client>(io_, std::move(socket));
        clients_.push_back(self);
        self->send(std::make_shared<const std::string>("welcome\n"));
        for (std::string input;;) {
            const auto [error, length] = co_await asio::async_read_until(
                self->socket(), asio::dynamic_buffer(input, longest_line), '\n', without_throwing);
            if (error)
                co_return;
            const sluice::permit turn = co_await pace_.async_acquire();
            broadcast(std::make_shared<const std::string>(input, 0, length));
            input.erase(0, length);
        }
    }

    void broadcast(const message& text) {
        clients_.remove_if([](const auto& c) { return c.expired(); });
        for (const auto& c : clients_)
            c.lock()->send(text);
    }

    asio::io_context& io_;
    tcp::acceptor acceptor_;
    std::list<std::weak_ptr<client>> clients_;
    // Holds back a sender that floods, which would otherwise overflow the outboxes of those who do read.
    sluice::limiter pace_{io_, {.name = "pace", .rate = sluice::rate{5000, 1s, 16}}};
    sluice::limiter sessions_{io_, {.name = "sessions", .limit = 10'000}};
};

// The rest is the check.

void require(bool holds, const std::string& promise) {
    if (!holds)
        throw std::runtime_error("it is not true that " + promise);
}

// A blocking client, whose messages are padded numbers.
class test_client {
public:
    explicit test_client(const tcp::endpoint& server) {
        socket_.set_option(tcp::socket::receive_buffer_size(32 * 1024));
        socket_.set_option(tcp::no_delay(true));
        socket_.connect(server);
        require(read_line() == "welcome\n", "a client is welcomed");
    }

    void say(int number) { asio::write(socket_, asio::buffer(std::to_string(number) + std::string(1000, ' ') + '\n')); }
    int hear() { return std::stoi(read_line()); }

private:
    std::string read_line() {
        const std::size_t length = asio::read_until(socket_, asio::dynamic_buffer(input_), '\n');
        std::string line = input_.substr(0, length);
        input_.erase(0, length);
        return line;
    }

    asio::io_context io_;
    tcp::socket socket_{io_, tcp::v4()};
    std::string input_;
};

// Only glibc is asked.
std::optional<std::size_t> heap_bytes() {
#ifdef __GLIBC__
    return mallinfo2().uordblks;
#else
    return std::nullopt;
#endif
}

void check(const tcp::endpoint& server) {
    constexpr int messages = 4000;
    constexpr int at_once = 20;
    test_client stalled(server);
    test_client listener(server);
    test_client speaker(server);

    std::optional<std::size_t> early_heap;
    for (int first = 0; first < messages; first += at_once) {
        for (int i = first; i < first + at_once; ++i)
            speaker.say(i);
        for (int i = first; i < first + at_once; ++i)
            require(listener.hear() == i && speaker.hear() == i, "those who read get every message, in order");
        if (first == messages / 4)
            early_heap = heap_bytes();
    }
    // Three more megabytes have been sent to the stalled client since then.
    if (early_heap)
        require(heap_bytes() < *early_heap + 300'000, "memory stays flat");

    int heard = 0;
    for (int last = -1; last < messages - 1; ++heard) {
        const int next = stalled.hear();
        require(next > last, "the stalled client's messages are in order");
        require(next == last + 1 || next <= messages - outbox_capacity, "it loses none of its newest messages");
        last = next;
    }
    require(heard < messages / 4, "it loses its oldest");
    std::cout << "Two clients got all " << messages << " messages, and one that stopped reading got " << heard << ".\n";
}

} // namespace

int main(int argc, char* argv[]) try {
    std::optional<std::uint16_t> port;
    for (example::command_line options(argc, argv); options.next();) {
        if (!options.is("--port"))
            options.reject_unknown();
        port = static_cast<std::uint16_t>(options.number(0, 65535));
    }

    asio::io_context io;
    chat_server server(io, port.value_or(0));
    if (port) {
        std::cout << "listening on " << server.endpoint() << std::endl;
        io.run();
        return 0;
    }
    auto checked = std::async(std::launch::async, [&server, endpoint = server.endpoint()] {
        const std::shared_ptr<void> stop_afterwards(nullptr, [&](void*) { server.stop(); });
        check(endpoint);
    });
    io.run();
    checked.get();
} catch (const example::usage_error& e) {
    std::cerr << "chat: " << e.what() << "\nusage: chat [--port N]\n";
    return 2;
} catch (const std::exception& e) {
    std::cerr << "chat: " << e.what() << '\n';
    return 1;
}
