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
    std::size_t loops = sluice::available_cpus();
    std::size_t connections = 10'000;
    std::size_t threads = sluice::available_cpus();
    std::size_t queue = 16;
    std::optional<std::size_t> tenant_threads;
    std::optional<std::size_t> tenant_queue;
    std::uint32_t inline_below = 0;
    std::optional<std::chrono::milliseconds> shed;
    std::chrono::milliseconds start_within{1'000};
    std::chrono::milliseconds timeout{5'000};
    std::chrono::milliseconds idle{30'000};
    std::chrono::milliseconds transfer{5'000};
    std::chrono::milliseconds linger{1'000};
    std::chrono::milliseconds grace{10'000};
    std::chrono::milliseconds stall{1'000};

    std::chrono::microseconds shed_target() const {
        return shed ? *shed : std::chrono::microseconds(start_within) / 10;
    }
};

/// \returns nothing if it printed the help instead. \throws usage_error
std::optional<settings> parse_settings(int argc, char* argv[]);

} // namespace example
