#pragma once

#include <exception>

namespace example {

/// A completion handler for `co_spawn` that lets an exception leave `io_context::run`, where `detached` would hide it.
inline constexpr auto rethrow = [](std::exception_ptr error) {
    if (error)
        std::rethrow_exception(error);
};

} // namespace example
