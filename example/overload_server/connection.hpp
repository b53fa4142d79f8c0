#pragma once

#include "settings.hpp"

#include <sluice/executor_service.hpp>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>

#include <memory>

namespace example {

/// One client's HTTP conversation. It is used from one thread.
class connection : public std::enable_shared_from_this<connection> {
public:
    connection(boost::asio::ip::tcp::socket socket, sluice::executor_service& workers, const settings& config)
        : socket_(std::move(socket)), deadline_(socket_.get_executor()), workers_(workers), config_(config) {}

    /// Answers requests until either side has had enough. The caller keeps this object alive.
    boost::asio::awaitable<void> run();

    /// Makes the next reply the last. If no request comes within settings::linger, the connection closes without one.
    void wind_down();

private:
    boost::asio::awaitable<void> answer_requests();
    boost::asio::awaitable<void> await_request();
    boost::asio::awaitable<void> hang_up();
    void close_after(std::chrono::milliseconds time);
    void clear_deadline();

    boost::asio::ip::tcp::socket socket_;
    boost::asio::steady_timer deadline_;
    sluice::executor_service& workers_;
    const settings& config_;
    bool idle_ = false;
    bool winding_down_ = false;
};

} // namespace example
