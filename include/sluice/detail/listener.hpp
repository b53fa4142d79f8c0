#pragma once

// The part of async_serve that depends on the types of its acceptor and its handler.

#include <sluice/detail/asio/native_socket.hpp>
#include <sluice/detail/make_job.hpp>
#include <sluice/permit.hpp>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/socket_base.hpp>
#include <boost/asio/this_coro.hpp>

#include <functional>
#include <memory>

namespace sluice::detail {

template <class Handler, class Socket>
concept coroutine_handler = std::same_as<std::invoke_result_t<Handler&, Socket>, boost::asio::awaitable<void>>;

// A coroutine is excluded, since calling it would not run its body.
template <class Handler, class Socket>
concept callback_handler =
    std::invocable<Handler&, Socket, permit> && !asio_awaitable<std::invoke_result_t<Handler&, Socket, permit>>;

// An accepted connection. It becomes a socket only on the executor that will serve it, which for a coroutine task does
// not exist until the task starts.
class SLUICE_DECL connection {
public:
    explicit connection(std::intptr_t descriptor = -1) noexcept : descriptor_(descriptor) {}
    connection(connection&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
    ~connection();

    // Whether a read would return at once.
    bool has_input() const noexcept;

    template <class Protocol>
    typename Protocol::socket to_socket(const boost::asio::any_io_executor& executor, const Protocol& protocol) {
        typename Protocol::socket socket(executor, protocol, static_cast<native_socket>(descriptor_));
        descriptor_ = -1;
        return socket;
    }

private:
    std::intptr_t descriptor_;
};

// An acceptor and a handler. The connections share it, and use only the handler, since they may outlive the acceptor.
class SLUICE_DECL listener {
public:
    using wait_handler = boost::asio::cancellation_slot_binder<std::function<void(boost::system::error_code)>,
                                                               boost::asio::cancellation_slot>;

    virtual ~listener() = default;

    virtual const void* acceptor() const noexcept = 0;

    // These are called one at a time, on the acceptor's executor.
    virtual void close() noexcept = 0;
    virtual bool is_open() const = 0;
    virtual std::intptr_t native_handle() = 0;
    virtual void prepare(boost::system::error_code& error) = 0;
    virtual void async_wait(boost::asio::socket_base::wait_type what, wait_handler handler) = 0;
    // It never blocks. Asio's own accept would, after an aborted connection, unless the acceptor's options are changed.
    virtual connection accept(boost::system::error_code& error);

    // The first of the two forms of serve() is for a coroutine handler, and the second for any other.
    virtual bool has_coroutine_handler() const noexcept = 0;
    virtual boost::asio::awaitable<void> serve(connection client) = 0;
    virtual void serve(connection client, const boost::asio::any_io_executor& executor, permit held) = 0;
};

template <class Acceptor, class Handler>
class listener_for : public listener {
    using socket = typename Acceptor::protocol_type::socket;

public:
    listener_for(Acceptor& acceptor, Handler handler) : acceptor_(acceptor), handler_(std::move(handler)) {}

private:
    const void* acceptor() const noexcept override { return &acceptor_; }

    void close() noexcept override {
        boost::system::error_code ignored; // the descriptor is closed whatever the error
        acceptor_.close(ignored);
    }

    bool is_open() const override { return acceptor_.is_open(); }
    std::intptr_t native_handle() override {
        return static_cast<std::intptr_t>(static_cast<native_socket>(acceptor_.native_handle()));
    }

    void prepare(boost::system::error_code& error) override {
        endpoint_ = acceptor_.local_endpoint(error);
        if (!error) // as async_accept does; the program's own calls of accept() still block
            acceptor_.native_non_blocking(true, error);
    }

    void async_wait(boost::asio::socket_base::wait_type what, wait_handler handler) override {
        acceptor_.async_wait(what, std::move(handler));
    }

    bool has_coroutine_handler() const noexcept override { return coroutine_handler<Handler, socket>; }

    boost::asio::awaitable<void> serve(connection client) override {
        const boost::asio::any_io_executor executor = co_await boost::asio::this_coro::executor;
        socket peer = client.to_socket(executor, endpoint_.protocol());
        if constexpr (coroutine_handler<Handler, socket>)
            co_await detail::checked(std::invoke(handler_, std::move(peer)));
    }

    void serve(connection client, const boost::asio::any_io_executor& executor, [[maybe_unused]] permit held) override {
        socket peer = client.to_socket(executor, endpoint_.protocol());
        if constexpr (!coroutine_handler<Handler, socket>)
            static_cast<void>(std::invoke(handler_, std::move(peer), std::move(held)));
    }

    Acceptor& acceptor_;
    Handler handler_;
    typename Acceptor::endpoint_type endpoint_; // fixed before the first connection
};

// Starts the accept loop on `executor`, which is the acceptor's. The job's value is the error_code that it ends with.
SLUICE_DECL job_ptr start_serving(std::shared_ptr<listener> source, const boost::asio::any_io_executor& executor,
                                  dispatcher& sessions);

} // namespace sluice::detail
