#pragma once

// What async_serve needs to know of sockets, and Asio does not say.

#include <boost/system/error_code.hpp>

#include <cstddef>
#include <cstdint>

namespace sluice::detail::platform {

// Wide enough for any system's. -1 is none.
using socket_handle = std::intptr_t;

// It never blocks, and the socket is not inherited by other programs. Returns -1 with an error.
socket_handle accept_client(socket_handle listening, boost::system::error_code& error) noexcept;
void close_socket(socket_handle socket) noexcept;

// Whether a read would return at once.
bool is_readable(socket_handle socket) noexcept;
// False for a socket that never listened, or that has been shut down.
bool is_listening(socket_handle socket) noexcept;

// The most clients that can wait to be accepted, and how many do. Where the system does not say, `capacity` is more
// than a backlog is likely to hold, and `waiting` is 1 for any number.
struct backlog {
    std::size_t capacity = 65'535;
    std::size_t waiting = 0;
};
backlog backlog_of(socket_handle listening) noexcept;

// How many more descriptors the process may open, up to the limit, which is the most that macOS polls at once.
inline constexpr std::size_t most_spare_descriptors = 10'240;
std::size_t spare_descriptors();

} // namespace sluice::detail::platform
