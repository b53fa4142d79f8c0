#include "server.hpp"

#include <cstdlib>

#ifndef _WIN32
#include <unistd.h>
#endif

namespace example {
namespace {

using boost::asio::ip::tcp;

#ifdef _WIN32
constexpr bool reuses_address = false; // it would let a second server take the port

bool inherits_socket() {
    return false;
}
#else
constexpr bool reuses_address = true;

std::string_view variable(const char* name) {
    const char* const value = std::getenv(name); // NOLINT(concurrency-mt-unsafe): nothing here sets one
    return value ? value : "";
}

// As in sd_listen_fds(3), the socket is descriptor 3, and LISTEN_PID names the process that it is meant for.
bool inherits_socket() {
    const std::string_view count = variable("LISTEN_FDS");
    const std::string_view process = variable("LISTEN_PID");
    if (count.empty() || count == "0" || (!process.empty() && process != std::to_string(getpid())))
        return false;
    if (count != "1")
        throw std::runtime_error("LISTEN_FDS must be 1: this server listens on one socket");
    return true;
}
#endif

tcp::acceptor inherit(boost::asio::io_context& io) {
    tcp::acceptor acceptor(io, tcp::v4(), 3); // its local_endpoint() is right for IPv6 too
    int is_listening = 1;                     // macOS does not answer
    socklen_t size = sizeof is_listening;
    getsockopt(acceptor.native_handle(), SOL_SOCKET, SO_ACCEPTCONN, reinterpret_cast<char*>(&is_listening), &size);
    const int family = acceptor.local_endpoint().data()->sa_family;
    if (!is_listening || (family != AF_INET && family != AF_INET6))
        throw std::runtime_error("the inherited socket is not a listening TCP socket");
    return acceptor;
}

} // namespace

tcp::acceptor listen(boost::asio::io_context& io, const settings& config) {
    const bool inherits = inherits_socket();
    try {
        return inherits ? inherit(io) : tcp::acceptor(io, {config.address, config.port}, reuses_address);
    } catch (const boost::system::system_error& e) {
        const std::string where =
            inherits ? "the inherited socket" : config.address.to_string() + " port " + std::to_string(config.port);
        throw std::runtime_error("cannot listen on " + where + ": " + e.code().message());
    }
}

} // namespace example
