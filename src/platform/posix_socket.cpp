#include "platform/system.hpp"

#ifdef SLUICE_POSIX

#include "platform/socket.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <optional>
#include <vector>

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

namespace sluice::detail::platform {
namespace {

short events_of(socket_handle socket) noexcept {
    pollfd request{.fd = static_cast<int>(socket), .events = POLLIN, .revents = 0};
    return ::poll(&request, 1, 0) > 0 ? request.revents : short{0};
}

template <class Value>
std::optional<Value> option_of(socket_handle socket, int level, int name) noexcept {
    Value value{};
    socklen_t size = sizeof value;
    if (::getsockopt(static_cast<int>(socket), level, name, &value, &size) != 0)
        return std::nullopt;
    return value;
}

#ifdef SLUICE_LINUX_CALLS
// Linux passes on as its own the error of a connection that failed in the backlog, and says to try again.
constexpr std::array passing_errors{EINTR,  ENETDOWN,     EPROTO,     ENOPROTOOPT, EHOSTDOWN,
                                    ENONET, EHOSTUNREACH, EOPNOTSUPP, ENETUNREACH};
#else
constexpr std::array passing_errors{EINTR};
#endif

#if defined(SLUICE_LINUX_CALLS) || defined(SLUICE_FREEBSD)
int accept_once(int listening) noexcept {
    return ::accept4(listening, nullptr, nullptr, SOCK_CLOEXEC);
}
#else
// The socket may have inherited the listener's O_NONBLOCK.
int accept_once(int listening) noexcept {
    const int client = ::accept(listening, nullptr, nullptr);
    if (client >= 0) {
        ::fcntl(client, F_SETFD, FD_CLOEXEC);
        ::fcntl(client, F_SETFL, 0);
    }
    return client;
}
#endif

} // namespace

// The bound is for a listening socket that gives a passing error for good.
socket_handle accept_client(socket_handle listening, boost::system::error_code& error) noexcept {
    int client = -1;
    for (int attempts = 0; attempts < 64; ++attempts) {
        client = accept_once(static_cast<int>(listening));
        if (client >= 0 || std::ranges::find(passing_errors, errno) == passing_errors.end())
            break;
    }
    error.assign(client < 0 ? errno : 0, boost::system::system_category());
#ifdef SO_NOSIGPIPE // where it exists, Asio relies on every socket having it
    if (const int on = 1; client >= 0)
        ::setsockopt(client, SOL_SOCKET, SO_NOSIGPIPE, &on, sizeof on);
#endif
    return client;
}

void close_socket(socket_handle socket) noexcept {
    ::close(static_cast<int>(socket));
}

bool is_readable(socket_handle socket) noexcept {
    return events_of(socket) != 0;
}

// A local socket that has been shut down still says that it listens, but reports a hang-up.
bool is_listening(socket_handle socket) noexcept {
#ifdef SLUICE_MACOS                 // which does not answer SO_ACCEPTCONN
    constexpr int listen_state = 1; // TCPS_LISTEN, whose header not every toolchain has
    const auto info = option_of<tcp_connection_info>(socket, IPPROTO_TCP, TCP_CONNECTION_INFO);
    const bool says_so = !info || info->tcpi_state == listen_state;
#else
    const bool says_so = option_of<int>(socket, SOL_SOCKET, SO_ACCEPTCONN) != 0;
#endif
    return says_so && (events_of(socket) & ~POLLIN) == 0;
}

backlog backlog_of(socket_handle listening) noexcept {
    backlog found;
#if defined(SLUICE_LINUX_CALLS)
    // For a listening TCP socket, it has the two figures in these fields. It lets in one more than listen() was given.
    if (const auto info = option_of<tcp_info>(listening, IPPROTO_TCP, TCP_INFO))
        found = {std::size_t{info->tcpi_sacked} + 1, info->tcpi_unacked};
#elif defined(SLUICE_FREEBSD)
    // It lets in half as many again.
    if (const auto limit = option_of<unsigned>(listening, SOL_SOCKET, SO_LISTENQLIMIT))
        found = {std::size_t{*limit} * 3 / 2 + 1,
                 option_of<unsigned>(listening, SOL_SOCKET, SO_LISTENQLEN).value_or(0)};
#endif
    found.waiting = events_of(listening) == POLLIN ? std::max<std::size_t>(found.waiting, 1) : 0;
    return found;
}

// The lowest free number is given out first, so the highest are the ones to look at. poll() says which are not open.
std::size_t spare_descriptors() {
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    int number = static_cast<int>(std::min<rlim_t>(limit.rlim_cur, INT_MAX));
    std::vector<pollfd> highest(std::min(static_cast<std::size_t>(number), most_spare_descriptors));
    for (pollfd& each : highest)
        each = {.fd = --number, .events = POLLIN, .revents = 0};
    ::poll(highest.data(), static_cast<nfds_t>(highest.size()), 0);
    return static_cast<std::size_t>(std::ranges::count(highest, short{POLLNVAL}, &pollfd::revents));
}

} // namespace sluice::detail::platform

#endif
