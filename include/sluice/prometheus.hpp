#pragma once

/// \file
/// Metrics in Prometheus's text format.

#include <sluice/executor_service.hpp>
#include <sluice/thread_pool.hpp>

#include <span>

namespace sluice {

/// One reading of a pool of either kind.
struct pool_metrics {
    /// Reads `service`.
    pool_metrics(const executor_service& service)
        : name(service.name()), stats(service.stats()), timings(service.timings()) {}

    /// Reads `pool`.
    pool_metrics(const thread_pool& pool) : name(pool.name()), stats(pool.stats()) {}

    std::string name;                    ///< The value of the `pool` label. Any bytes will do.
    statistics stats;                    ///< Its counters.
    std::optional<task_timings> timings; ///< Its timings, if it keeps them.
};

/// The `Content-Type` to serve prometheus_text() with.
inline constexpr const char* prometheus_content_type = "text/plain; version=0.0.4; charset=utf-8";

/// The metrics of `pools`. \throws std::invalid_argument if two have the same name.
SLUICE_DECL std::string prometheus_text(std::span<const pool_metrics> pools);

/// The metrics of one or several pools, as in `prometheus_text(db, web)`.
template <std::convertible_to<pool_metrics>... Pools>
requires(sizeof...(Pools) > 0) std::string prometheus_text(const Pools&... pools) {
    const pool_metrics readings[] = {pools...};
    return prometheus_text(std::span<const pool_metrics>(readings));
}

} // namespace sluice
