#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>

namespace example {

inline bool is_prime(std::uint32_t n) {
    for (std::uint32_t divisor = 2; divisor <= n / divisor; ++divisor) {
        if (n % divisor == 0)
            return false;
    }
    return n >= 2;
}

/// The server's CPU work, slow on purpose. \returns nothing if it was asked to stop.
inline std::optional<std::uint32_t> count_primes_below(std::uint32_t limit, const std::stop_token& stop = {}) {
    std::uint32_t count = 0;
    for (std::uint32_t n = 2; n < limit; ++n) {
        if (stop.stop_requested())
            return std::nullopt;
        if (is_prime(n))
            ++count;
    }
    return count;
}

/// The largest limit that a request may ask for.
inline constexpr std::uint32_t largest_limit = 1'000'000'000;

} // namespace example
