#include <sluice/detail/listener.hpp>

#include <cerrno>

#include <sys/socket.h>
#include <unistd.h>

namespace sluice::detail {

connection::~connection() {
    if (descriptor_ >= 0)
        ::close(descriptor_);
}

connection listener::accept(boost::system::error_code& error) {
    const int descriptor = ::accept(native_handle(), nullptr, nullptr);
    error.assign(descriptor < 0 ? errno : 0, boost::system::system_category());
    return connection(descriptor);
}

} // namespace sluice::detail
