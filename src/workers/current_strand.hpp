#pragma once

#include <string>

namespace sluice::detail {

// Whether the calling thread is inside a handler of an asio::strand, and of that or any other kind of serial executor.
bool in_strand() noexcept;
bool in_serial_executor() noexcept;

// Ends the program, naming `pool`, if the handler that the calling thread is inside ever returns to its strand, which
// would then use the pool's destroyed services. A handler that has called exit() never does. `pool` must stay valid.
void fail_on_return_to_strand(const std::string& pool) noexcept;

} // namespace sluice::detail
