#pragma once

#include <boost/asio/detail/socket_types.hpp>

namespace sluice::detail {

// The system's type for a socket. On Windows, Asio's native_handle_type is a class that converts to and from it.
using native_socket = boost::asio::detail::socket_type;

} // namespace sluice::detail
