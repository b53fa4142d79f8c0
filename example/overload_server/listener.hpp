#pragma once

#include "connection.hpp"

#include <boost/asio/io_context.hpp>

#include <list>

namespace example {

/// Accepts connections and keeps track of them. It is used from one thread.
class listener {
public:
    /// Starts to listen. \throws std::runtime_error naming the address if it cannot.
    listener(boost::asio::io_context& io, sluice::executor_service& workers, const settings& config);

    boost::asio::ip::tcp::endpoint endpoint() const { return acceptor_.local_endpoint(); }

    /// Accepts until stop().
    boost::asio::awaitable<void> run();

    /// Stops accepting, and winds every connection down.
    void stop();

private:
    void serve(boost::asio::ip::tcp::socket socket);

    boost::asio::ip::tcp::acceptor acceptor_;
    sluice::executor_service& workers_;
    const settings& config_;
    std::list<std::shared_ptr<connection>> connections_;
};

} // namespace example
