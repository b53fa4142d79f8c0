#include "connection.hpp"

#include "routes.hpp"

#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include <array>

namespace example {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;

constexpr std::uint32_t header_limit = 8 * 1024;
constexpr std::uint32_t body_limit = 8 * 1024;

// Whether the client sent something wrong, as opposed to leaving or running out of time.
bool is_bad_request(const error_code& error) {
    return error.category() == make_error_code(http::error::bad_method).category() &&
           error != http::error::end_of_stream;
}

reply complaint(const error_code& error) {
    auto status = http::status::bad_request;
    if (error == http::error::header_limit)
        status = http::status::request_header_fields_too_large;
    else if (error == http::error::body_limit || error == http::error::buffer_overflow)
        status = http::status::payload_too_large;
    return {status, error.message() + '\n'};
}

http::response<http::string_body> make_response(reply answer, const http::request_header<>& request, bool keep_alive) {
    http::response<http::string_body> response(answer.status, request.version(), std::move(answer.body));
    response.set(http::field::content_type, answer.content_type);
    if (answer.status == http::status::service_unavailable)
        response.set(http::field::retry_after, "1");
    if (answer.status == http::status::method_not_allowed)
        response.set(http::field::allow, "GET, HEAD");
    response.keep_alive(keep_alive);
    response.prepare_payload();
    if (request.method() == http::verb::head)
        response.body().clear();
    return response;
}

} // namespace

asio::awaitable<void> connection::run() {
    try {
        co_await answer_requests();
        co_await hang_up();
    } catch (const boost::system::system_error&) {
        // The client left, or its deadline closed the socket. There is nobody to tell.
    }
}

void connection::wind_down() {
    winding_down_ = true;
    // Closing at once would lose a request that is on the wire, and its client could not tell whether it had run.
    if (idle_)
        close_after(config_.linger);
}

asio::awaitable<void> connection::answer_requests() {
    boost::beast::flat_buffer buffer(header_limit + body_limit);
    for (bool keep_alive = true; keep_alive;) {
        if (buffer.size() == 0)
            co_await await_request();

        http::request_parser<http::string_body> parser;
        parser.header_limit(header_limit);
        parser.body_limit(body_limit);
        error_code error;
        close_after(config_.transfer); // for the whole request, so that a trickle of bytes cannot extend it
        co_await http::async_read(socket_, buffer, parser, asio::redirect_error(asio::use_awaitable, error));
        if (error && !is_bad_request(error))
            co_return;
        clear_deadline(); // the work has its own

        const auto& request = parser.get();
        const std::string_view target = request.target();
        reply answer{};
        if (error)
            answer = complaint(error);
        else if (request.method() != http::verb::get && request.method() != http::verb::head)
            answer = {http::status::method_not_allowed, "use GET\n"};
        else
            answer = co_await route(target, workers_, config_);

        keep_alive = !error && request.keep_alive() && !winding_down_;
        auto response = make_response(std::move(answer), request, keep_alive);
        close_after(config_.transfer);
        co_await http::async_write(socket_, response, asio::use_awaitable);
    }
}

asio::awaitable<void> connection::await_request() {
    close_after(winding_down_ ? config_.linger : config_.idle);
    idle_ = true;
    // Unlike a wait for readiness, a peek never wakes without a byte to read.
    char first = 0;
    co_await socket_.async_receive(asio::buffer(&first, 1), asio::socket_base::message_peek, asio::use_awaitable);
    idle_ = false;
}

// Closing with unread input resets the connection, which can destroy the last reply. So read until the client closes.
asio::awaitable<void> connection::hang_up() {
    socket_.shutdown(asio::socket_base::shutdown_send);
    close_after(config_.linger);
    std::array<char, 4096> ignored;
    for (error_code error; !error;)
        co_await socket_.async_read_some(asio::buffer(ignored), asio::redirect_error(asio::use_awaitable, error));
}

void connection::close_after(std::chrono::milliseconds time) {
    deadline_.expires_after(time);
    deadline_.async_wait([weak = weak_from_this()](error_code) {
        // Ask the timer, not the error: the deadline may have moved after this handler was queued.
        const auto self = weak.lock();
        if (self && self->deadline_.expiry() <= std::chrono::steady_clock::now()) {
            error_code ignored;
            self->socket_.close(ignored);
        }
    });
}

void connection::clear_deadline() {
    deadline_.expires_at(std::chrono::steady_clock::time_point::max());
}

} // namespace example
