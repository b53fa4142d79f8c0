#include "listener.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <iostream>

namespace example {

namespace asio = boost::asio;
using asio::ip::tcp;
using namespace std::chrono_literals;

listener::listener(asio::io_context& io, sluice::executor_service& workers, const settings& config)
    : acceptor_(io), workers_(workers), config_(config) {
    try {
        acceptor_ = tcp::acceptor(io, {config.address, config.port});
    } catch (const boost::system::system_error& e) {
        throw std::runtime_error("cannot listen on " + config.address.to_string() + " port " +
                                 std::to_string(config.port) + ": " + e.code().message());
    }
}

asio::awaitable<void> listener::run() {
    asio::steady_timer pause(acceptor_.get_executor());
    boost::system::error_code error, previous;
    while (acceptor_.is_open()) {
        tcp::socket socket = co_await acceptor_.async_accept(asio::redirect_error(asio::use_awaitable, error));
        if (!error) {
            serve(std::move(socket));
        } else if (acceptor_.is_open()) {
            // When descriptors run out the client stays in the backlog, so trying again at once would spin.
            if (error != previous)
                std::cerr << "overload_server: cannot accept: " << error.message() << '\n';
            pause.expires_after(100ms);
            co_await pause.async_wait(asio::use_awaitable);
        }
        previous = error;
    }
}

void listener::stop() {
    acceptor_.close();
    for (const auto& client : connections_)
        client->wind_down();
}

void listener::serve(tcp::socket socket) {
    const auto client = std::make_shared<connection>(std::move(socket), workers_, config_);
    const auto entry = connections_.insert(connections_.end(), client);
    if (!acceptor_.is_open()) // it was accepted just before stop()
        client->wind_down();
    asio::co_spawn(acceptor_.get_executor(), client->run(), [this, entry](std::exception_ptr error) {
        connections_.erase(entry);
        try {
            if (error)
                std::rethrow_exception(error);
        } catch (const std::exception& e) { // one connection's failure must not end the others
            std::cerr << "overload_server: dropped a connection: " << e.what() << '\n';
        }
    });
}

} // namespace example
