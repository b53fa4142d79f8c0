#pragma once

#include <sluice/detail/sync.hpp>

#include <cstdint>

namespace sluice::detail {

inline constexpr std::size_t cache_line = 64;

// A number that one thread at a time writes and any may read. Adding to it is a plain store.
class counter {
public:
    std::uint64_t get() const noexcept { return value_.load(std::memory_order_acquire); }
    void set(std::uint64_t n) noexcept { value_.store(n, std::memory_order_release); }
    void add(std::uint64_t n = 1) noexcept { set(value_.load(std::memory_order_relaxed) + n); }

private:
    atomic<std::uint64_t> value_{0};
};

// `a - b` for counters that were not read at the same instant.
constexpr std::size_t excess(std::uint64_t a, std::uint64_t b) noexcept {
    return a > b ? static_cast<std::size_t>(a - b) : 0;
}

} // namespace sluice::detail
