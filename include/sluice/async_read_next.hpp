#pragma once

/// \file
/// The read between a connection's requests, which ends when the connection is idle or the server is stopping.

#include <sluice/detail/read_next_operation.hpp>
#include <sluice/limiter.hpp>

#include <boost/asio/buffer.hpp>

namespace sluice {

/// A stream with `async_read_some`. Beast's `websocket::stream` is not one, since a cancelled read ruins it.
template <class Stream>
concept byte_stream = !requires(Stream & stream) {
    stream.is_message_done();
}
&&requires(Stream& stream, void (*handler)(boost::system::error_code, std::size_t)) {
    typename Stream::executor_type;
    stream.async_read_some(boost::asio::mutable_buffer(), handler);
};

/// Reads the start of a connection's next request. It is `stream.async_read_some(buffers, token)`, with two more ways
/// to end. It completes with `void(error_code, std::size_t)`, and fails:
///
/// - with errc::timed_out after `idle`;
/// - once `sessions` is shut down, with errc::shut_down when it has itself been waiting for a second, or for half of a
///   drain's grace if that is less. After `shutdown_now()` it does not wait at all.
///
/// So a connection that has long been idle closes at once, and one whose next request may be on the wire gets to send
/// it. Input that has arrived always wins, and no byte is lost: the stream can be read again after either failure.
/// Times are those of the limiter's clock.
///
/// It never ends a busy connection, so check `sessions.is_shutdown()` with each reply. Skip the call while a buffer of
/// your own holds the next request.
///
/// `stream` is a socket, a TLS stream, a `beast::tcp_stream` or the like, but not a `websocket::stream`.
///
/// \par Thread safety
/// The stream's executor must be serial, as that of a socket from async_serve() is.
///
/// \par Lifetime
/// `stream` and the memory of `buffers` must outlive the operation. `sessions` must exist when it starts.
///
/// \par Completion executor
/// The handler's associated executor, or else the stream's.
///
/// \par Cancellation
/// Any type ends it with `asio::error::operation_aborted`, unless it has already read something.
template <byte_stream Stream, class Buffers,
          boost::asio::completion_token_for<void(boost::system::error_code, std::size_t)> Token =
              boost::asio::use_awaitable_t<>>
requires boost::asio::is_mutable_buffer_sequence<Buffers>::value auto
async_read_next(Stream& stream, const Buffers& buffers, limiter& sessions, duration idle, Token&& token = {}) {
    return boost::asio::async_initiate<Token, void(boost::system::error_code, std::size_t)>(
        detail::initiate_read_next<Stream>{&stream}, token, buffers, &dispatcher_of(sessions), idle);
}

} // namespace sluice
