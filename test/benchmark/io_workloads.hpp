#pragma once

// Workloads for a pool that is an Asio context. Each returns nanoseconds per operation. Clients and servers share the
// pool under test, so nothing else competes for the CPUs.

#include "task_workloads.hpp"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>

#include <list>

namespace bench {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;

// One end of a connection. A client writes first; both then alternate until `left` runs out.
template <class Protocol>
struct endpoint : Protocol {
    endpoint(tcp::socket s, bool client, std::size_t exchanges, tally& finished)
        : socket(std::move(s)), is_client(client), left(2 * exchanges), done(finished) {
        socket.set_option(tcp::no_delay(true));
    }

    void step() {
        if (left == 0)
            return done.add();
        const auto next = [this](boost::system::error_code error, std::size_t) {
            if (error)
                throw boost::system::system_error(error);
            step();
        };
        if ((left-- % 2 == 0) == is_client)
            this->write(socket, is_client, next);
        else
            this->read(socket, is_client, next);
    }

    tcp::socket socket;
    bool is_client;
    std::size_t left;
    tally& done;
};

struct echo {
    void write(tcp::socket& s, bool, auto next) { asio::async_write(s, asio::buffer(bytes), next); }
    void read(tcp::socket& s, bool, auto next) { asio::async_read(s, asio::buffer(bytes), next); }

    std::array<char, 64> bytes{};
};

struct hello_http {
    void write(tcp::socket& s, bool client, auto next) {
        if (client) {
            request = {http::verb::get, "/", 11};
            http::async_write(s, request, next);
        } else {
            response = {http::status::ok, 11, "hello"};
            response.prepare_payload();
            http::async_write(s, response, next);
        }
    }

    void read(tcp::socket& s, bool client, auto next) {
        if (client)
            http::async_read(s, buffer, response = {}, next);
        else
            http::async_read(s, buffer, request = {}, next);
    }

    boost::beast::flat_buffer buffer;
    http::request<http::string_body> request;
    http::response<http::string_body> response;
};

template <class Pool, class Protocol>
double converse(std::size_t connections, std::size_t exchanges) {
    tally done;
    Pool pool(2);
    warm_up(pool);
    std::list<endpoint<Protocol>> ends;
    tcp::acceptor acceptor(pool.context, {asio::ip::address_v4::loopback(), 0});
    for (std::size_t i = 0; i < connections; ++i) {
        tcp::socket client(pool.context);
        client.connect(acceptor.local_endpoint());
        ends.emplace_back(acceptor.accept(), false, exchanges, done);
        ends.emplace_back(std::move(client), true, exchanges, done);
    }
    const auto start = clock::now();
    for (auto& end : ends)
        pool.post([&end] { end.step(); });
    done.await(ends.size());
    return nanoseconds_since(start, connections * exchanges);
}

template <class Pool>
struct on_strands : Pool {
    using Pool::Pool;

    void post(auto f) { asio::post(strands[next++ % strands.size()], f); }

    using strand = decltype(asio::make_strand(std::declval<Pool&>().context));
    std::array<strand, 2> strands{asio::make_strand(this->context), asio::make_strand(this->context)};
    std::size_t next = 0;
};

template <class Pool>
contender with_all_workloads(std::string name) {
    contender c = with_task_workloads<Pool>(std::move(name));
    c.workloads.insert(c.workloads.end(),
                       {{"strand posts", [] { return flood<on_strands<Pool>>(1, 2, 300'000, tiny); }},
                        {"TCP echo, 16 connections", [] { return converse<Pool, echo>(16, 1000); }},
                        {"TCP echo, 64 connections", [] { return converse<Pool, echo>(64, 250); }},
                        {"TCP echo, 1 connection", [] { return converse<Pool, echo>(1, 4000); }},
                        {"CPU at one task per 500 us, 1,000 threads", [] { return cpu_at_a_trickle<Pool>(1000); }},
                        {"Beast requests", [] { return converse<Pool, hello_http>(16, 500); }}});
    return c;
}

} // namespace bench
