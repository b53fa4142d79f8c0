#pragma once

/// \file
/// A distribution of durations.

#include <sluice/duration.hpp>

#include <cstdint>
#include <vector>

namespace sluice {

/// A distribution of durations since the service was made, in buckets at most 12.5% wide.
class histogram {
public:
    /// The number of samples.
    SLUICE_DECL std::uint64_t samples() const noexcept;

    /// The number of samples in the buckets that lie wholly at or below `limit`. Every power of two, in nanoseconds,
    /// is the upper edge of a bucket.
    SLUICE_DECL std::uint64_t samples_up_to(duration limit) const noexcept;

    /// The sum of the samples.
    std::chrono::duration<double> sum() const noexcept {
        return std::chrono::duration<double, std::nano>(static_cast<double>(sum_high_) * high_unit +
                                                        static_cast<double>(sum_low_));
    }

    /// The upper edge of the bucket that holds the sample at `percent`, such as 99.9; zero if there are no samples.
    /// \throws std::invalid_argument unless `percent` is from 0 to 100.
    SLUICE_DECL std::chrono::nanoseconds percentile(double percent) const;

private:
    friend detail::histogram_recorder;

    std::vector<std::uint64_t> buckets_;
    // The sum in nanoseconds. One word would overflow within days under a long backlog. Floating point would round by
    // the order in which the workers' shares were added, so that the sum could fall.
    static constexpr std::uint64_t high_unit = 1 << 14;
    std::uint64_t sum_high_ = 0;
    std::uint64_t sum_low_ = 0;
};

} // namespace sluice
