#pragma once

// What RFC 9110 and RFC 9112 ask of a server, and Beast leaves to its user.

#include "server.hpp"

namespace example {

/// For a request's header, and for its body.
inline constexpr std::uint32_t size_limit = 8 * 1024;

/// The reply to a header that must be refused, if it is one. `is_chunked` says whether its last coding is `chunked`.
std::optional<reply> header_fault(const request_header& request, bool is_chunked);

/// The reply to a request that could not be read, of which `unparsed` is left in the buffer.
/// \throws boost::system::system_error if the client has left, or has run out of time.
reply complaint(const boost::system::error_code& error, const request_header& request, std::string_view unparsed);

/// The text of the response.
std::string format(reply answer, const request_header& request, bool keep_alive);

} // namespace example
