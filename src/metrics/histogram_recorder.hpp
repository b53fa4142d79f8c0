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
        sum_high_.add(n / histogram::high_unit);
        sum_low_.add(n % histogram::high_unit);
    }

    // Records `longest`, and then `step` less each time for as long as that is above zero.
    void record_series(std::chrono::nanoseconds longest, std::chrono::nanoseconds step) noexcept;

    void add_to(histogram_recorder& total) const noexcept;
    void add_to(histogram& total) const;

private:
    counter sum_high_;
    counter sum_low_;
    std::array<counter, buckets> counts_;
};

// One thread at a time records; any may read.
struct timing_recorders {
    template <class Total>
    void add_to(Total& total) const {
        queue_wait.add_to(total.queue_wait);
        run_time.add_to(total.run_time);
    }

    histogram_recorder queue_wait;
    histogram_recorder run_time;
};

} // namespace sluice::detail
