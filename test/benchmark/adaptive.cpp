// Adaptive limits on simulated backends, in virtual time. The figures depend on the seeds, and not on the machine.

#include "harness.hpp"
#include "peer_limits.hpp"

#include <set>

namespace bench {

namespace {
namespace adaptive_suite {

using namespace simulation;

constexpr std::uint64_t first_seed = 1001; // the rule was tuned on seeds below 100

// From two to four minutes, so that no figure depends on where in its cycle a rule is when the backend changes.
nanoseconds phase_length(std::uint64_t seed) {
    return scaled(2min, 1 + random_source(~seed).uniform());
}

std::vector<scenario> scenarios(nanoseconds length) {
    return {
        from_cold(length, 32, 2), from_cold(length, 32, 10), from_cold(length, 256, 2), from_cold(length, 256, 10),
        from_cold(length, 4, 2), from_cold(length, 4, 10), servers_fall(length, 32), calls_slow_down(length, 32),
        exponential_times(length, 32), bimodal_times(length, 32), throughput_falls(length, 32),
        only_timeouts(length, 32), only_timeouts_and_a_slowdown(length, 32), burst(length, 32), long_overload(1h, 32),
        // Other capacities, and other kinds of load.
        from_cold(length, 6, 2), from_cold(length, 13, 2), from_cold(length, 57, 2), from_cold(length, 150, 2),
        servers_fall(length, 20), closed_loop(length, 24), long_calls(length, 48), lost_calls(length, 24),
        // Latency rises although no one limiter's limit does much to raise it.
        slight_overload(length, 32), shared_backend(length, 32, 2), shared_backend(length, 32, 4),
        shared_backend(length, 32, 16), limiters_join(1h, 32, 2), limiters_join(1h, 32, 4), limiters_join(1h, 32, 16),
        // These defeat it.
        from_cold(length, 1, 2), no_knee(length, 32)};
}

// Of the limits near the servers of each phase, the one with the most goodput for its latency in a brief run.
std::size_t best_fixed_limit(scenario s) {
    std::set<std::size_t> candidates;
    for (phase& p : s.phases) {
        p.length = std::min<nanoseconds>(p.length, 250 * p.call);
        for (const std::size_t tenths : {9U, 10U, 11U, 15U, 20U, 25U})
            candidates.insert(std::max<std::size_t>(p.servers * tenths / 10 / s.limiters, 1));
    }
    std::pair<double, std::size_t> best;
    for (const std::size_t limit : candidates) {
        worst_case worst;
        worst.add(player(s, first_seed, {.limit = limit}).play());
        best = std::max(best, {worst.goodput / worst.latency, limit});
    }
    return best.second;
}

// Prints a row of: scenario, rule, the lowest goodput and highest latency of any phase of any seed, the number of
// seeds, and whether the scenario's targets were met.
void report(std::size_t row, const std::string& name, const sluice::limiter_options& settings,
            const outside_rule& rule = {}) {
    worst_case worst;
    scenario s;
    for (int i = 0; i < seeds; ++i) {
        const std::uint64_t seed = first_seed + static_cast<std::uint64_t>(i);
        s = scenarios(phase_length(seed))[row];
        worst.add(player(s, seed, settings, rule).play());
    }
    const bool is_met = worst.goodput >= s.least_goodput && worst.latency <= s.most_latency;
    std::printf("%s\t%s\t%.3f\t%.3f\t%d\t%s\n", s.name.c_str(), name.c_str(), worst.goodput, worst.latency, seeds,
                s.least_goodput == 0 ? "no target"
                : is_met             ? "met"
                                     : "missed");
    std::fflush(stdout);
}

} // namespace adaptive_suite
} // namespace

void report_adaptive() {
    using namespace adaptive_suite;
    const std::vector<scenario> all = scenarios(phase_length(first_seed));
    for (std::size_t row = 0; row < all.size(); ++row) {
        if (!selected(only_rows, all[row].name))
            continue;
        if (selected(only_columns, "Sluice"))
            report(row, "Sluice", {.limit = sluice::adaptive()});
        if (selected(only_columns, "Best fixed"))
            report(row, "Best fixed", {.limit = best_fixed_limit(all[row])});
        if (selected(only_columns, "Gradient2"))
            report(row, "Gradient2", {.limit = gradient2_rule::first_limit}, gradient2_rule());
        if (selected(only_columns, "Envoy"))
            report(row, "Envoy", {.limit = envoy_rule::first_limit}, envoy_rule());
    }
}

} // namespace bench
