#include "server.hpp"

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_static_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include <sstream>

namespace example {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using namespace asio::experimental::awaitable_operators;
using request_parser = http::request_parser<http::string_body>;

constexpr std::uint32_t size_limit = 8 * 1024; // for a header, and for a body
constexpr auto no_throw = asio::as_tuple(asio::use_awaitable);

// What RFC 9112 has a server refuse (sections 3.2, 6.1 and 6.3), and Beast leaves to its user.
std::optional<reply> header_fault(const request_parser& parser) {
    const auto& request = parser.get();
    const std::size_t hosts = request.count(http::field::host);
    if (hosts > 1 || (hosts == 0 && request.version() >= 11))
        return reply{http::status::bad_request, "send one Host field\n"};
    if (request.count(http::field::transfer_encoding) > 0 && (!parser.chunked() || request.version() < 11))
        return reply{http::status::bad_request, "the length of the body is unknown\n"};
    return std::nullopt;
}

// The reply to a request that could not be read. Throws if the client has left, or has run out of time.
reply complaint(const boost::system::error_code& error) {
    if (error.category() != make_error_code(http::error::bad_method).category() || error == http::error::end_of_stream)
        throw boost::system::system_error(error);
    if (error == http::error::header_limit)
        return {http::status::request_header_fields_too_large, error.message() + '\n'};
    const bool is_too_large = error == http::error::body_limit || error == http::error::buffer_overflow;
    return {is_too_large ? http::status::payload_too_large : http::status::bad_request, error.message() + '\n'};
}

std::string format(reply answer, const http::request_header<>& request, bool keep_alive) {
    http::response<http::string_body> response(answer.status, request.version(), std::move(answer.body));
    response.set(http::field::content_type, answer.content_type);
    response.set("X-Request-Id", std::to_string(request_id));
    if (answer.status == http::status::service_unavailable)
        response.set(http::field::retry_after, "1");
    if (answer.status == http::status::method_not_allowed)
        response.set(http::field::allow, "GET, HEAD");
    response.keep_alive(keep_alive);
    response.prepare_payload();
    if (request.method() == http::verb::head)
        response.body().clear();
    return (std::ostringstream() << response).str();
}

// The socket's executor is serial, so the two sides of a || and the stream's timer never run at once.
// No co_await stands in a loop's condition, which g++ 12.2 can miscompile.
struct connection {
    asio::awaitable<void> run() {
        for (bool keep_alive = true; keep_alive;) {
            stream.expires_after(app.config.idle);
            if (buffer.size() == 0)
                co_await (receive() || await_shutdown());
            if (buffer.size() == 0)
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

    // Returns whether the connection stays open.
    asio::awaitable<bool> answer_request() {
        request_id = ++app.requests;
        bytes_sent = 0;
        request_parser parser;
        std::optional<reply> answer = co_await read_request(parser);
        const bool is_valid = !answer;
        if (is_valid) {
            stream.expires_never(); // the work has its own deadlines
            auto first = co_await (route(app, parser.get()) || await_departure());
            answer = first.index() == 0 ? std::get<0>(first) : reply{http::status::service_unavailable, "stopped\n"};
            co_await asio::this_coro::reset_cancellation_state(); // a client whose work is cut short is still told
        }
        const bool keep_alive = is_valid && parser.keep_alive() && !app.sessions.is_shutdown();
        const std::string text = format(std::move(*answer), parser.get(), keep_alive);
        stream.expires_after(app.config.transfer);
        co_await asio::async_write(stream, asio::buffer(text) + bytes_sent, asio::use_awaitable);
        co_return keep_alive;
    }

    // Returns a reply if the request is faulty.
    asio::awaitable<std::optional<reply>> read_request(request_parser& parser) {
        parser.header_limit(size_limit);
        parser.body_limit(size_limit);
        stream.expires_after(app.config.transfer); // for the whole request, so that a trickle cannot extend it
        if (const auto [error, size] = co_await http::async_read_header(stream, buffer, parser, no_throw); error)
            co_return complaint(error);
        if (auto fault = header_fault(parser); fault || parser.is_done())
            co_return fault;
        if (parser.get().version() >= 11 && boost::beast::iequals(parser.get()[http::field::expect], "100-continue")) {
            constexpr std::string_view go_on = "HTTP/1.1 100 Continue\r\n\r\n";
            co_await asio::async_write(stream, asio::buffer(go_on), asio::use_awaitable);
        }
        if (const auto [error, size] = co_await http::async_read(stream, buffer, parser, no_throw); error)
            co_return complaint(error);
        co_return std::nullopt;
    }

    // Returns false at the end of the input, when the buffer is full, and on any error.
    asio::awaitable<bool> receive() {
        const auto space = buffer.prepare(buffer.max_size() - buffer.size());
        const auto [error, size] = co_await stream.async_read_some(space, no_throw);
        buffer.commit(size);
        co_return size > 0;
    }

    // A client that has only just been answered may have its next request on the wire, so it is not yet called idle.
    asio::awaitable<void> await_shutdown() {
        asio::steady_timer quiet(stream.get_executor(), app.config.quiet);
        co_await app.sessions.async_await_shutdown();
        co_await quiet.async_wait(asio::use_awaitable);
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
