#pragma once

#include <sluice/error.hpp>

#include <string_view>

namespace sluice::detail {

// The exception that belongs to `code`, with `context` before the code's message.
SLUICE_DECL std::exception_ptr make_error(errc code, std::string_view context);
[[noreturn]] SLUICE_DECL void throw_error(errc code, std::string_view context);
[[noreturn]] SLUICE_DECL void throw_invalid_argument(std::string_view what, std::string_view problem);

} // namespace sluice::detail
