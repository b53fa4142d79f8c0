// Pipelined HTTP on a service that is flooded with tasks, and then shut down, loses no reply.

#include "support/support.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

using namespace test;
using asio::ip::tcp;
namespace http = boost::beast::http;

BOOST_AUTO_TEST_SUITE(beast)

struct session : std::enable_shared_from_this<session> {
    explicit session(tcp::socket s) : socket(std::move(s)) {}

    auto& reply() {
        response = {http::status::ok, 11, std::string(request.target())};
        response.prepare_payload();
        return response;
    }

    void by_callbacks() {
        http::async_read(socket, buffer, request = {}, [self = shared_from_this()](error_code closed, std::size_t) {
            if (!closed)
                http::async_write(self->socket, self->reply(),
                                  [self](error_code, std::size_t) { self->by_callbacks(); });
        });
    }

    static asio::awaitable<void> by_coroutine(std::shared_ptr<session> self) {
        for (;; self->request = {}) {
            co_await http::async_read(self->socket, self->buffer, self->request, asio::use_awaitable);
            co_await http::async_write(self->socket, self->reply(), asio::use_awaitable);
        }
    }

    tcp::socket socket;
    boost::beast::flat_buffer buffer;
    http::request<http::string_body> request;
    http::response<http::string_body> response;
};

int replies_in_order(tcp::socket& client, int requests) {
    std::string all;
    for (int i = 0; i < requests; ++i)
        all += "GET /" + std::to_string(i) + " HTTP/1.1\r\n\r\n";
    asio::write(client, asio::buffer(all));
    boost::beast::flat_buffer buffer;
    int good = 0;
    for (int i = 0; i < requests; ++i) {
        http::response<http::string_body> response;
        http::read(client, buffer, response);
        good += response.body() == '/' + std::to_string(i);
    }
    return good;
}

BOOST_AUTO_TEST_CASE(callbacks_strands_and_coroutines_lose_no_reply) {
    namespace reject = sluice::reject;
    for (const auto policy : {reject::abort, reject::discard, reject::discard_oldest, reject::caller_runs}) {
        sluice::executor_service service({.core_threads = 2, .queue = sluice::queue::bounded(2), .on_reject = policy});
        std::jthread flood([&](const std::stop_token& stop) {
            while (!stop.stop_requested() && !service.is_shutdown())
                thrown_by([&] { asio::post(service, [] { std::this_thread::sleep_for(100us); }); });
        });
        await([&] { return service.stats().submitted > service.stats().completed + 10; });

        asio::io_context io;
        tcp::acceptor acceptor(io, {asio::ip::address_v4::loopback(), 0});
        std::vector<tcp::socket> clients;
        for (int style = 0; style < 3; ++style) {
            clients.emplace_back(io).connect(acceptor.local_endpoint());
            tcp::socket accepted = style == 1 ? tcp::socket(asio::make_strand(service)) : tcp::socket(service);
            acceptor.accept(accepted);
            accepted.set_option(tcp::no_delay(true));
            auto s = std::make_shared<session>(std::move(accepted));
            if (style == 2)
                asio::co_spawn(service, session::by_coroutine(s), asio::detached);
            else
                asio::dispatch(s->socket.get_executor(), [s] { s->by_callbacks(); });
        }
        for (int pass = 0; pass < 2; ++pass) {
            for (tcp::socket& client : clients)
                BOOST_CHECK_EQUAL(replies_in_order(client, 100), 100);
            service.shutdown();
        }
        clients.clear();
        BOOST_CHECK(service.await_termination());
    }
}

BOOST_AUTO_TEST_SUITE_END()
