#include "platform/system.hpp"

#ifdef SLUICE_WINDOWS

#include "platform/socket.hpp"
#include "platform/windows.hpp"

#include <boost/asio/error.hpp>

namespace sluice::detail::platform {

// The socket belongs to no completion port yet, so it can go to any loop. It has inherited the listener's modes.
socket_handle accept_client(socket_handle listening, boost::system::error_code& error) noexcept {
    const SOCKET client = ::accept(static_cast<SOCKET>(listening), nullptr, nullptr);
    if (client == INVALID_SOCKET) {
        const int cause = WSAGetLastError();
        error.assign(cause == WSAECONNRESET ? WSAECONNABORTED : cause, boost::system::system_category());
        return -1;
    }
    u_long is_non_blocking = 0;
    ::ioctlsocket(client, static_cast<long>(FIONBIO), &is_non_blocking);
    SetHandleInformation(reinterpret_cast<HANDLE>(client), HANDLE_FLAG_INHERIT, 0); // NOLINT(performance-no-int-to-ptr)
    error.clear();
    return static_cast<socket_handle>(client);
}

void close_socket(socket_handle socket) noexcept {
    ::closesocket(static_cast<SOCKET>(socket));
}

bool is_readable(socket_handle socket) noexcept {
    WSAPOLLFD request{.fd = static_cast<SOCKET>(socket), .events = POLLRDNORM, .revents = 0};
    return WSAPoll(&request, 1, 0) > 0;
}

bool is_listening(socket_handle socket) noexcept {
    BOOL answer = FALSE;
    int size = sizeof answer;
    ::getsockopt(static_cast<SOCKET>(socket), SOL_SOCKET, SO_ACCEPTCONN, reinterpret_cast<char*>(&answer), &size);
    return answer != FALSE;
}

backlog backlog_of(socket_handle listening) noexcept {
    return {.waiting = is_readable(listening) ? 1U : 0U};
}

// A process may have millions of handles.
std::size_t spare_descriptors() {
    return most_spare_descriptors;
}

} // namespace sluice::detail::platform

#endif
