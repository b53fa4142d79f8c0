#ifdef __linux__

#include "platform/socket.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <vector>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

namespace sluice::detail::platform {
namespace {

short events_of(int descriptor) noexcept {
    pollfd request{.fd = descriptor, .events = POLLIN, .revents = 0};
    return ::poll(&request, 1, 0) > 0 ? request.revents : short{0};
}

} // namespace

// Linux passes on as its own the error of a connection that failed in the backlog, and says to try again. The bound is
// for a listening socket that gives such an error for good.
int accept_client(int listening, boost::system::error_code& error) noexcept {
    constexpr std::array passing{EINTR,  ENETDOWN,     EPROTO,     ENOPROTOOPT, EHOSTDOWN,
                                 ENONET, EHOSTUNREACH, EOPNOTSUPP, ENETUNREACH};
    int descriptor = -1;
    for (int attempts = 0; attempts < 64; ++attempts) {
        descriptor = ::accept4(listening, nullptr, nullptr, SOCK_CLOEXEC);
        if (descriptor >= 0 || std::ranges::find(passing, errno) == passing.end())
            break;
    }
    error.assign(descriptor < 0 ? errno : 0, boost::system::system_category());
    return descriptor;
}

void close_socket(int socket) noexcept {
    ::close(socket);
}

bool is_readable(int socket) noexcept {
    return events_of(socket) != 0;
}

bool has_hung_up(int listening) noexcept {
    return (events_of(listening) & ~POLLIN) != 0;
}

// For a listening TCP socket, Linux puts the two figures in these fields. It lets in one more than listen() was given.
backlog backlog_of(int listening) noexcept {
    tcp_info info{};
    socklen_t size = sizeof info;
    if (::getsockopt(listening, IPPROTO_TCP, TCP_INFO, &info, &size) != 0)
        info.tcpi_sacked = SOMAXCONN;
    const bool has_client = events_of(listening) == POLLIN;
    return {std::size_t{info.tcpi_sacked} + 1, has_client ? std::max<std::size_t>(info.tcpi_unacked, 1) : 0};
}

// The lowest free number is given out first, so the highest are the ones to look at. poll() says which are not open.
std::size_t spare_descriptors() {
    constexpr rlim_t most_counted = 16'384;
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    int number = static_cast<int>(std::min<rlim_t>(limit.rlim_cur, INT_MAX));
    std::vector<pollfd> highest(static_cast<std::size_t>(std::min(limit.rlim_cur, most_counted)));
    for (pollfd& each : highest)
        each.fd = --number;
    ::poll(highest.data(), highest.size(), 0);
    return static_cast<std::size_t>(std::ranges::count(highest, short{POLLNVAL}, &pollfd::revents));
}

} // namespace sluice::detail::platform

#endif
