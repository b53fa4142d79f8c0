#pragma once

#include <boost/asio/execution_context.hpp>

namespace sluice::detail {

// Makes the context's notify_fork() carry the real clock's alarms over into the child.
void keep_alarms_across_fork(boost::asio::execution_context& context);

} // namespace sluice::detail
