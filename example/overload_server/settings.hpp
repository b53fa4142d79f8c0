#pragma once

#include <sluice/available_cpus.hpp>

#include <boost/asio/ip/address.hpp>

#include <chrono>
#include <cstdint>
#include <optional>

namespace example {

/// The server's options. `--help` describes them.
struct settings {
    boost::asio::ip::address address = boost::asio::ip::address_v4::loopback();
    std::uint16_t port = 8080;
    std::size_t threads = sluice::available_cpus();
    std::size_t queue = 16;
    std::chrono::milliseconds start_within{1'000};
    std::chrono::milliseconds timeout{5'000};
    std::chrono::milliseconds idle{30'000};
    std::chrono::milliseconds transfer{5'000};
    std::chrono::milliseconds linger{1'000};
    std::chrono::milliseconds grace{10'000};
};

/// \returns nothing if it printed the help instead. \throws usage_error
std::optional<settings> parse_settings(int argc, char* argv[]);

} // namespace example
