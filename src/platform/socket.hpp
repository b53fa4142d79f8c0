#pragma once

// What async_serve needs to know of sockets, and Asio does not say.

#include <boost/system/error_code.hpp>

#include <cstddef>

namespace sluice::detail::platform {

// It never blocks, and the socket is closed on exec. Returns -1 with an error.
int accept_client(int listening, boost::system::error_code& error) noexcept;
void close_socket(int socket) noexcept;

// Whether a read would return at once.
bool is_readable(int socket) noexcept;
// A socket that never listened, or that has been shut down, reports a hang-up for good.
bool has_hung_up(int listening) noexcept;

// The most clients that can wait to be accepted, and how many do. Where the system does not count them, `waiting` is 1
// for any number.
struct backlog {
    std::size_t capacity = 0;
    std::size_t waiting = 0;
};
backlog backlog_of(int listening) noexcept;

// How many more descriptors the process may open, at least. It stops counting at some thousands.
std::size_t spare_descriptors();

} // namespace sluice::detail::platform
