#include "metrics/histogram_recorder.hpp"

#include <cmath>
#include <numeric>

namespace sluice {

using detail::histogram_recorder;

void histogram_recorder::add_to(histogram_recorder& total) const noexcept {
    for (std::size_t i = 0; i < buckets; ++i)
        total.counts_[i].add(counts_[i].get());
    total.sum_.store(total.sum_.load() + sum_.load());
}

void histogram_recorder::add_to(histogram& total) const {
    total.buckets_.resize(buckets);
    for (std::size_t i = 0; i < buckets; ++i)
        total.buckets_[i] += counts_[i].get();
    total.sum_ += std::chrono::duration<double, std::nano>(sum_.load());
}

std::uint64_t histogram::samples() const noexcept {
    return std::accumulate(buckets_.begin(), buckets_.end(), std::uint64_t{0});
}

std::uint64_t histogram::samples_up_to(duration limit) const noexcept {
    if (limit == duration::never())
        return samples();
    std::uint64_t n = 0;
    for (std::size_t i = 0;
         i < buckets_.size() && std::cmp_less_equal(histogram_recorder::upper_edge(i), limit.count()); ++i)
        n += buckets_[i];
    return n;
}

std::chrono::nanoseconds histogram::percentile(double percent) const {
    if (!(percent >= 0 && percent <= 100))
        detail::throw_invalid_argument("percent", "must be from 0 to 100");
    const double rank = std::max(1.0, std::ceil(static_cast<double>(samples()) * percent / 100));
    std::uint64_t seen = 0;
    for (std::size_t i = 0; i < buckets_.size(); ++i) {
        seen += buckets_[i];
        if (static_cast<double>(seen) >= rank)
            return duration(std::chrono::duration<std::uint64_t, std::nano>(histogram_recorder::upper_edge(i)));
    }
    return {};
}

} // namespace sluice
