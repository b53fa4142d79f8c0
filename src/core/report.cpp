#include "core/report.hpp"

#include <cstdio>
#include <cstdlib>

namespace sluice::detail {
namespace {

void print(std::string_view source, const char* what) noexcept {
    try {
        std::fprintf(stderr, "sluice: error in %s: %s\n", in_quotes(source).c_str(), in_quotes(what).c_str());
    } catch (const std::bad_alloc&) {
        std::fputs("sluice: an error could not be described: out of memory\n", stderr);
    }
}

} // namespace

std::string in_quotes(std::string_view text) {
    std::string result(1, '"');
    for (const char c : text) {
        const auto byte = static_cast<unsigned char>(c);
        if (byte < 0x20 || byte == 0x7f) {
            constexpr std::string_view digits = "0123456789abcdef";
            result += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
        } else if (c == '"' || c == '\\') {
            result += {'\\', c};
        } else {
            result += c;
        }
    }
    return result += '"';
}

void report(const error_handler& handler, std::string_view source, std::exception_ptr error) noexcept {
    try {
        if (!handler)
            std::rethrow_exception(std::move(error));
        handler(std::move(error));
    } catch (const std::exception& e) {
        print(source, e.what());
    } catch (...) {
        print(source, "an exception of unknown type");
    }
}

void warn(std::string_view source, const char* problem) noexcept {
    print(source, problem);
}

void fail(std::string_view source, const char* problem) noexcept {
    print(source, problem);
    std::abort();
}

} // namespace sluice::detail
