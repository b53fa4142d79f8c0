#pragma once

#include "settings.hpp"

#include <sluice/io_pool.hpp>
#include <sluice/limiter.hpp>
#include <sluice/loop_monitor.hpp>
#include <sluice/thread_pool.hpp>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/http/message.hpp>

#include <iostream>

namespace example {

/// The request that this thread is working for. The limiters carry it into each task and each resumption.
inline thread_local std::uint64_t request_id = 0;

inline void log(const std::string& line) {
    std::cerr << "overload_server: " + line + '\n';
}

/// What the connections share. Each part is declared after those that it runs on.
struct server {
    explicit server(settings options);

    const settings config;
    sluice::io_pool loops;
    sluice::thread_pool cpu;
    sluice::limiter work;     ///< Shares `cpu` among the tenants, and refuses what it cannot get to.
    sluice::limiter sessions; ///< Has a task for each connection.
    sluice::loop_monitor monitor;
    std::atomic<std::uint64_t> requests{0};
};

using request_header = boost::beast::http::request_header<>;

struct reply {
    boost::beast::http::status status = {};
    std::string body;
    const char* content_type = "text/plain";
};

/// The socket that the server has inherited, in systemd's way, or else a new one.
boost::asio::ip::tcp::acceptor listen(boost::asio::io_context& io, const settings& config);

/// Answers `request`. Only `/work` is offloaded, so the rest answers however busy the workers are.
boost::asio::awaitable<reply> route(server& app, const request_header& request);

/// Answers one client's requests, until either side has had enough.
boost::asio::awaitable<void> serve_client(server& app, boost::asio::ip::tcp::socket socket);

} // namespace example
