#include "asio/acceptor_waits.hpp"

#ifdef BOOST_ASIO_HAS_IOCP
#include <boost/asio/detail/reactor_op.hpp>
#include <boost/asio/detail/select_reactor.hpp>
#endif

namespace sluice::detail {

namespace asio = boost::asio;

#ifdef BOOST_ASIO_HAS_IOCP

// On a completion port, Asio waits to read with an empty read, which a listening socket cannot do. async_accept would
// take the client before it had a place, and bind it to the acceptor's loop. So this wait goes to the reactor that
// Asio keeps for the other kinds. The acceptor knows of that through the wait for its closing, and so aborts both.

namespace {

class client_wait final : public asio::detail::reactor_op {
public:
    explicit client_wait(listener::wait_handler handler)
        : reactor_op(
              {}, [](reactor_op*) { return done; }, run_or_drop),
          handler_(std::move(handler)) {}

private:
    static void run_or_drop(void* is_run, asio::detail::operation* base, const boost::system::error_code&,
                            std::size_t) {
        const std::unique_ptr<client_wait> self(static_cast<client_wait*>(base));
        if (is_run)
            self->handler_(self->ec_);
    }

    listener::wait_handler handler_;
};

} // namespace

// Asio cannot cancel a wait for an error there, and a listening socket never becomes writable.
void async_await_close(listener& source, listener::wait_handler handler) {
    source.async_wait(asio::socket_base::wait_write, std::move(handler));
}

void async_await_client(listener& source, asio::execution_context& context, listener::wait_handler handler) {
    using reactor = asio::detail::select_reactor;
    auto& waits = asio::use_service<reactor>(context);
    const auto socket = static_cast<native_socket>(source.native_handle());
    asio::cancellation_slot slot = handler.get_cancellation_slot();
    auto wait = std::make_unique<client_wait>(std::move(handler));
    void* const key = wait->cancellation_key_ = &source;
    slot.assign([&waits, socket, key](asio::cancellation_type) {
        reactor::per_descriptor_data none;
        waits.cancel_ops_by_key(socket, none, reactor::read_op, key);
    });
    reactor::per_descriptor_data none;
    waits.start_op(reactor::read_op, socket, none, wait.get(), false, false);
    static_cast<void>(wait.release()); // the reactor owns it now
}

#else

void async_await_close(listener& source, listener::wait_handler handler) {
    source.async_wait(asio::socket_base::wait_error, std::move(handler));
}

void async_await_client(listener& source, asio::execution_context&, listener::wait_handler handler) {
    source.async_wait(asio::socket_base::wait_read, std::move(handler));
}

#endif

} // namespace sluice::detail
