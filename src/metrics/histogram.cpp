#include "metrics/histogram_recorder.hpp"

#include <cmath>
#include <numeric>

namespace sluice {

using detail::histogram_recorder;

// A block may have displaced millions of probes, so this goes a bucket at a time.
void histogram_recorder::record_series(std::chrono::nanoseconds longest, std::chrono::nanoseconds step) noexcept {
    record(longest);
    if (longest <= step)
        return;
    const auto gap = static_cast<std::uint64_t>(step.count());
    for (auto n = static_cast<std::uint64_t>((longest - step).count());;) {
        const std::size_t bucket = bucket_of(n);
        const std::uint64_t samples = (n - (bucket == 0 ? 0 : upper_edge(bucket - 1)) - 1) / gap + 1;
        const std::uint64_t least = n - (samples - 1) * gap;
        const std::uint64_t mean = least + (n - least) / 2;
        counts_[bucket].add(samples);
        sum_high_.add(samples * (mean / histogram::high_unit));
        sum_low_.add(samples * (mean % histogram::high_unit));
        if (least <= gap)
            return;
        n = least - gap;
    }
}

void histogram_recorder::add_to(histogram_recorder& total) const noexcept {
    for (std::size_t i = 0; i < buckets; ++i)
        total.counts_[i].add(counts_[i].get());
    total.sum_high_.add(sum_high_.get());
    total.sum_low_.add(sum_low_.get());
}

void histogram_recorder::add_to(histogram& total) const {
    total.buckets_.resize(buckets);
    for (std::size_t i = 0; i < buckets; ++i)
        total.buckets_[i] += counts_[i].get();
    total.sum_high_ += sum_high_.get();
    total.sum_low_ += sum_low_.get();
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
