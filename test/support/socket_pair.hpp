#pragma once

// Two sockets that are connected to each other. Windows has no socketpair(), so there they use TCP.

#include "support/system.hpp"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/connect_pair.hpp>
#include <boost/asio/local/stream_protocol.hpp>

namespace test {

#ifdef SLUICE_WINDOWS
using paired_socket = boost::asio::ip::tcp::socket;

inline void connect_sockets(paired_socket& a, paired_socket& b) {
    boost::asio::ip::tcp::acceptor acceptor(b.get_executor(), {boost::asio::ip::address_v4::loopback(), 0});
    a.connect(acceptor.local_endpoint());
    acceptor.accept(b);
}
#else
using paired_socket = boost::asio::local::stream_protocol::socket;

inline void connect_sockets(paired_socket& a, paired_socket& b) {
    boost::asio::local::connect_pair(a, b);
}
#endif

} // namespace test
