#pragma once

/// \file
/// An accept loop with a cap on connections.

#include <sluice/detail/listener.hpp>
#include <sluice/limiter.hpp>

#include <boost/asio/basic_socket_acceptor.hpp>

namespace sluice {

/// What async_serve() gives each connection to: a coroutine `asio::awaitable<void>(socket)`, or a function
/// `void(socket, permit)`. The socket is a `Protocol::socket`.
template <class Handler, class Protocol>
concept connection_handler = std::is_constructible_v<std::decay_t<Handler>, Handler> &&
    (detail::coroutine_handler<std::decay_t<Handler>, typename Protocol::socket> ||
     detail::callback_handler<std::decay_t<Handler>, typename Protocol::socket>);

namespace detail {

template <class Acceptor>
struct begin_serving {
    template <class Handler>
    job_ptr operator()(const auto&, Handler&& handler) const {
        using source = listener_for<Acceptor, std::decay_t<Handler>>;
        return start_serving(std::make_shared<source>(*acceptor, std::forward<Handler>(handler)), default_executor(),
                             dispatcher_of(*sessions));
    }

    boost::asio::any_io_executor default_executor() const {
        const auto executor = acceptor->get_executor();
        return detail::erased_executor(executor);
    }

    Acceptor* acceptor;
    limiter* sessions;
};

} // namespace detail

/// Accepts connections, of any stream protocol, and gives each to `handler` as one of the tasks of `sessions`.
///
/// A coroutine handler runs as a coroutine task, and its socket has that task's executor. A callback handler is called
/// on its socket's executor, and the connection counts for as long as it keeps the permit. Either way that executor is
/// serial, and runs on the limiter's: on an io_pool, on the loop that had the fewest.
///
/// At the limit, clients wait in the kernel's backlog. Waiting for a client takes no place in the limiter, and the wait
/// for a place is never refused, evicted or shed.
///
/// When `sessions` is shut down, it accepts the clients that are in the backlog, at most one backlog's worth, and
/// closes the acceptor. They are served as places come free, and are never refused, evicted or shed. Those that wait
/// get at most half of the spare descriptors, and the rest stay in the backlog meanwhile. `sessions` does not terminate
/// until then, so the acceptor's executor must go on running. After `shutdown_now()` it only closes.
///
/// It completes with `void(error_code)`: with success when `sessions` has been shut down, as does every other loop on
/// that acceptor, and with `asio::error::operation_aborted` when it is cancelled, or if you close the acceptor before
/// that. It does not wait for the connections, which `sessions.async_drain()` does.
///
/// \par Errors
/// A handler's exception goes to limiter_options::on_error. So does a failure to accept, as a
/// `boost::system::system_error`, and the loop goes on: at once after an aborted connection, and otherwise, as when
/// descriptors have run out, after a pause that grows from 5 to 100 ms. An acceptor that is not listening ends it with
/// `asio::error::invalid_argument`. An empty handler throws `std::invalid_argument`.
///
/// \par Thread safety
/// All connections share one `handler`, so it is called from several threads at once if the limiter's executor has
/// several. The acceptor may be closed only on its own executor, which must then be serial.
///
/// \par Lifetime
/// `acceptor` and `sessions` must outlive the operation. `handler` is kept until the operation and every call of it,
/// including a coroutine's whole run, have ended.
///
/// \par Completion executor
/// The completion handler's associated executor, or else the acceptor's.
///
/// \par Cancellation
/// Any type ends it. Connections under way go on, the acceptor stays open, and clients that wait stay in the backlog.
template <class Protocol, class Executor, connection_handler<Protocol> Handler,
          boost::asio::completion_token_for<void(boost::system::error_code)> Token = boost::asio::use_awaitable_t<>>
auto async_serve(boost::asio::basic_socket_acceptor<Protocol, Executor>& acceptor, limiter& sessions, Handler&& handler,
                 Token&& token = {}) {
    using begin = detail::begin_serving<boost::asio::basic_socket_acceptor<Protocol, Executor>>;
    detail::require_target<std::decay_t<Handler>>(handler);
    return detail::async_job_operation<detail::value_outcome<boost::system::error_code>>(
        std::forward<Token>(token), begin{&acceptor, &sessions}, std::decay_t<Handler>(std::forward<Handler>(handler)));
}

} // namespace sluice
