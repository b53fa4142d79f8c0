#include <sluice/detail/listener.hpp>

#include <cerrno>

#include <algorithm>
#include <array>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

namespace sluice::detail {

namespace {

short events_of(int descriptor) noexcept {
    pollfd request{.fd = descriptor, .events = POLLIN, .revents = 0};
    return ::poll(&request, 1, 0) > 0 ? request.revents : short{0};
}

} // namespace

connection::~connection() {
    if (descriptor_ >= 0)
        ::close(descriptor_);
}

bool connection::has_input() const noexcept {
    return events_of(descriptor_) != 0;
}

bool listener::has_hung_up() {
    return (events_of(native_handle()) & ~POLLIN) != 0;
}

// For a listening TCP socket, Linux puts the two figures in these fields. It lets in one more than listen() was given.
listener::backlog listener::look_at_backlog() {
    tcp_info info{};
    socklen_t size = sizeof info;
    if (::getsockopt(native_handle(), IPPROTO_TCP, TCP_INFO, &info, &size) != 0)
        info.tcpi_sacked = SOMAXCONN;
    const bool has_client = events_of(native_handle()) == POLLIN;
    return {std::size_t{info.tcpi_sacked} + 1, has_client ? std::max<std::size_t>(info.tcpi_unacked, 1) : 0};
}

connection listener::accept(boost::system::error_code& error) {
    // Linux passes on as its own the error of a connection that failed in the backlog, and says to try again. The bound
    // is for a listening socket that gives such an error for good.
    constexpr std::array passing{EINTR,  ENETDOWN,     EPROTO,     ENOPROTOOPT, EHOSTDOWN,
                                 ENONET, EHOSTUNREACH, EOPNOTSUPP, ENETUNREACH};
    int descriptor = -1;
    for (int attempts = 0; attempts < 64; ++attempts) {
        descriptor = ::accept4(native_handle(), nullptr, nullptr, SOCK_CLOEXEC);
        if (descriptor >= 0 || std::ranges::find(passing, errno) == passing.end())
            break;
    }
    error.assign(descriptor < 0 ? errno : 0, boost::system::system_category());
    return connection(descriptor);
}

} // namespace sluice::detail
