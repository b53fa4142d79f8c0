#include <sluice/detail/listener.hpp>

#include <cerrno>

#include <algorithm>
#include <array>

#include <sys/socket.h>
#include <unistd.h>

namespace sluice::detail {

connection::~connection() {
    if (descriptor_ >= 0)
        ::close(descriptor_);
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
