#include "http_rules.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <boost/beast/http/error.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include <cctype>
#include <ctime>

#include <algorithm>
#include <sstream>

namespace example {
namespace {

namespace http = boost::beast::http;

// A name or an address, with or without a port: RFC 9110, 7.2.
bool is_host(std::string_view text) {
    if (const auto colon = text.find_last_not_of("0123456789"); colon != text.npos && text[colon] == ':')
        text = text.substr(0, colon);
    if (text.starts_with('[') && text.ends_with(']')) {
        boost::system::error_code error;
        boost::asio::ip::make_address_v6(std::string(text.substr(1, text.size() - 2)), error);
        return !error;
    }
    int digits_owed = 0; // to a percent sign
    for (const char c : text) {
        const auto code = static_cast<unsigned char>(c);
        const bool is_plain = std::isalnum(code) || std::string_view("-._~%!$&'()*+,;=").find(c) != text.npos;
        if (digits_owed > 0 ? !std::isxdigit(code) : !is_plain)
            return false;
        digits_owed = c == '%' ? 2 : std::max(digits_owed - 1, 0);
    }
    return digits_owed == 0;
}

// A list may have empty elements: RFC 9110, 5.6.1.2.
bool is_only_chunked(std::string_view codings) {
    return boost::beast::iequals(boost::trim_copy_if(std::string(codings), boost::is_any_of(", \t")), "chunked");
}

std::string current_date() {
    const std::time_t now = std::time(nullptr);
    std::tm parts{};
#ifdef _WIN32
    gmtime_s(&parts, &now);
#else
    gmtime_r(&now, &parts);
#endif
    std::array<char, 32> text{};
    return {text.data(), std::strftime(text.data(), text.size(), "%a, %d %b %Y %H:%M:%S GMT", &parts)};
}

} // namespace

// RFC 9112, sections 3, 3.2, 6.1 and 6.3.
std::optional<reply> header_fault(const request_header& request, bool is_chunked) {
    const std::size_t hosts = request.count(http::field::host);
    if (hosts > 1 || (hosts == 0 && request.version() >= 11) || !is_host(request[http::field::host]))
        return reply{http::status::bad_request, "send one Host field, with a name or an address\n"};
    const std::size_t codings = request.count(http::field::transfer_encoding);
    if (codings > 0 && (!is_chunked || request.version() < 11))
        return reply{http::status::bad_request, "the length of the body is unknown\n"};
    if (codings > 1 || (codings == 1 && !is_only_chunked(request[http::field::transfer_encoding])))
        return reply{http::status::not_implemented, "the only transfer coding is chunked\n"};
    if (request.method() == http::verb::unknown)
        return reply{http::status::not_implemented, "the method is unknown\n"};
    return std::nullopt;
}

reply complaint(const boost::system::error_code& error, const request_header& request, std::string_view unparsed) {
    if (error.category() != make_error_code(http::error::bad_method).category() || error == http::error::end_of_stream)
        throw boost::system::system_error(error);
    if (error == http::error::header_limit && request.target().empty() && unparsed.find('\n') >= size_limit) {
        if (unparsed.find(' ') >= size_limit)
            return {http::status::not_implemented, "the method is unknown\n"};
        return {http::status::uri_too_long, "the target is too long\n"};
    }
    if (error == http::error::header_limit)
        return {http::status::request_header_fields_too_large, error.message() + '\n'};
    const bool is_too_large = error == http::error::body_limit || error == http::error::buffer_overflow;
    return {is_too_large ? http::status::payload_too_large : http::status::bad_request, error.message() + '\n'};
}

std::string format(reply answer, const request_header& request, bool keep_alive) {
    http::response<http::string_body> response(answer.status, request.version(), std::move(answer.body));
    response.set(http::field::date, current_date());
    response.set(http::field::content_type, answer.content_type);
    response.set("X-Request-Id", std::to_string(request_id));
    if (answer.status == http::status::service_unavailable)
        response.set(http::field::retry_after, "1");
    if (answer.status == http::status::method_not_allowed)
        response.set(http::field::allow, "GET, HEAD");
    response.keep_alive(keep_alive);
    response.prepare_payload();
    if (request.method() == http::verb::head)
        response.body().clear();
    return (std::ostringstream() << response).str();
}

} // namespace example
