#pragma once

#include "core/counter.hpp"

#include <sluice/histogram.hpp>

#include <array>
#include <bit>

namespace sluice::detail {

// One worker's samples. Each power of two of nanoseconds is split into eight buckets, which include their upper edge.
class histogram_recorder {
public:
    static constexpr std::size_t buckets = 61 * 8;

    static constexpr std::size_t bucket_of(std::uint64_t nanoseconds) noexcept {
        const std::uint64_t n = nanoseconds - (nanoseconds > 0);
        const auto shift = static_cast<std::size_t>(std::bit_width(n | 8) - 4);
        return 8 * shift + (n >> shift);
    }

    static constexpr std::uint64_t upper_edge(std::size_t bucket) noexcept {
        return bucket < 8 ? bucket + 1 : std::uint64_t{bucket % 8 + 9} << (bucket / 8 - 1);
    }

    void record(std::chrono::nanoseconds sample) noexcept {
        const auto n = static_cast<std::uint64_t>(std::max<std::int64_t>(sample.count(), 0));
        counts_[bucket_of(n)].add();
        sum_.store(sum_.load(std::memory_order_relaxed) + static_cast<double>(n), std::memory_order_relaxed);
    }

    void add_to(histogram_recorder& total) const noexcept;
    void add_to(histogram& total) const;

private:
    std::atomic<double> sum_{0}; // 64 bits of nanoseconds would overflow within days under a long backlog
    std::array<counter, buckets> counts_;
};

} // namespace sluice::detail
