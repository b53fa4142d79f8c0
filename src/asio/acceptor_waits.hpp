#pragma once

// The two waits of an accept loop. Neither takes a client out of the backlog.

#include <sluice/detail/listener.hpp>

#include <boost/asio/execution_context.hpp>

namespace sluice::detail {

// It stays pending while clients come and go. Closing the acceptor aborts it, and it may also complete for a hang-up.
void async_await_close(listener& source, listener::wait_handler handler);

// `context` is the acceptor's, and the other wait must be pending. The handler may be called on any thread.
void async_await_client(listener& source, boost::asio::execution_context& context, listener::wait_handler handler);

} // namespace sluice::detail
