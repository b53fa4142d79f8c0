#include <sluice/detail/listener.hpp>

#include "platform/socket.hpp"

namespace sluice::detail {

connection::~connection() {
    if (descriptor_ >= 0)
        platform::close_socket(descriptor_);
}

bool connection::has_input() const noexcept {
    return platform::is_readable(descriptor_);
}

connection listener::accept(boost::system::error_code& error) {
    return connection(platform::accept_client(native_handle(), error));
}

} // namespace sluice::detail
