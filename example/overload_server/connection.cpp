#include "http_rules.hpp"

#include <sluice/async_read_next.hpp>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_static_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>

namespace example {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using namespace asio::experimental::awaitable_operators;

constexpr auto no_throw = asio::as_tuple(asio::use_awaitable);

// The socket's executor is serial, so the two sides of a || and the stream's timer never run at once.
// No co_await stands in a loop's condition, which g++ 12.2 can miscompile.
struct connection {
    asio::awaitable<void> run() {
        for (bool keep_alive = true; keep_alive;) {
            if (const bool has_request = co_await await_request(); !has_request)
                co_return;
            keep_alive = co_await answer_request();
        }

        // Closing with unread input resets the connection, which can destroy the last reply. So read to the end.
        stream.socket().shutdown(asio::socket_base::shutdown_send);
        stream.expires_after(app.config.linger);
        buffer.clear();
        for (bool has_more = true; has_more; buffer.clear())
            has_more = co_await receive();
    }

    // Returns false if the client has left or is idle, or if the server is stopping. It skips a few empty lines.
    asio::awaitable<bool> await_request() {
        stream.expires_never();
        for (int skipped = 0;; ++skipped, buffer.consume(1)) {
            if (buffer.size() == 0) {
                const auto [error, size] = co_await sluice::async_read_next(stream, buffer.prepare(buffer.max_size()),
                                                                            app.sessions, app.config.idle, no_throw);
                buffer.commit(size);
            }
            if (skipped == 8 || !(unparsed().starts_with('\r') || unparsed().starts_with('\n')))
                co_return buffer.size() > 0;
        }
    }

    // Returns whether the connection stays open.
    asio::awaitable<bool> answer_request() {
        request_id = ++app.requests;
        bytes_sent = 0;
        http::request<http::empty_body> request;
        std::optional<reply> answer = co_await read_request(request);
        const bool is_valid = !answer;
        if (is_valid) {
            stream.expires_never(); // the work has its own deadlines
            auto first = co_await (route(app, request) || await_departure());
            answer = first.index() == 0 ? std::get<0>(first) : reply{http::status::service_unavailable, "stopped\n"};
            co_await asio::this_coro::reset_cancellation_state(); // a client whose work is cut short is still told
        }
        const bool keep_alive = is_valid && request.keep_alive() && !app.sessions.is_shutdown();
        const std::string text = format(std::move(*answer), request, keep_alive);
        stream.expires_after(app.config.transfer);
        co_await asio::async_write(stream, asio::buffer(text) + bytes_sent, asio::use_awaitable);
        co_return keep_alive;
    }

    // Returns a reply if the request is faulty. The header is copied before a trailer's fields can join it.
    asio::awaitable<std::optional<reply>> read_request(http::request<http::empty_body>& header) {
        http::request_parser<http::string_body> parser;
        parser.header_limit(size_limit);
        parser.body_limit(size_limit);
        stream.expires_after(app.config.transfer); // for the whole request, so that a trickle cannot extend it
        const auto [failure, header_size] = co_await http::async_read_header(stream, buffer, parser, no_throw);
        header.base() = parser.get().base();
        if (failure)
            co_return complaint(failure, header, unparsed());
        header.keep_alive(parser.keep_alive()); // only the parser reads more than one Connection field
        if (auto fault = header_fault(header, parser.chunked()); fault || parser.is_done())
            co_return fault;
        if (header.version() >= 11 && boost::beast::iequals(header[http::field::expect], "100-continue")) {
            constexpr std::string_view go_on = "HTTP/1.1 100 Continue\r\n\r\n";
            co_await asio::async_write(stream, asio::buffer(go_on), asio::use_awaitable);
        }
        if (const auto [error, size] = co_await http::async_read(stream, buffer, parser, no_throw); error)
            co_return complaint(error, header, unparsed());
        co_return std::nullopt;
    }

    // Returns false at the end of the input, when the buffer is full, and on any error.
    asio::awaitable<bool> receive() {
        const auto space = buffer.prepare(buffer.max_size() - buffer.size());
        const auto [error, size] = co_await stream.async_read_some(space, no_throw);
        buffer.commit(size);
        co_return size > 0;
    }

    // A client that has finished sending may still be listening. Only writing tells: one that has gone resets the
    // connection. So it is sent the first byte of the reply, which is always the same.
    asio::awaitable<void> await_departure() {
        for (bool has_more = true; has_more;)
            has_more = co_await receive();
        const auto [error, size] = co_await stream.async_write_some(asio::buffer("H", 1), no_throw);
        bytes_sent = size;
        if (!error)
            co_await stream.socket().async_wait(asio::socket_base::wait_error, no_throw);
    }

    std::string_view unparsed() const { return {static_cast<const char*>(buffer.data().data()), buffer.size()}; }

    server& app;
    boost::beast::tcp_stream stream;
    boost::beast::flat_static_buffer<2 * std::size_t{size_limit}> buffer = {};
    std::size_t bytes_sent = 0; // of the current reply
};

} // namespace

asio::awaitable<void> serve_client(server& app, asio::ip::tcp::socket socket) {
    connection client{app, boost::beast::tcp_stream(std::move(socket))};
    try {
        co_await client.run();
    } catch (const boost::system::system_error&) {
        // The client left or ran out of time, or the grace period has ended. There is nobody to tell.
    }
}

} // namespace example
