#pragma once

// The loads and backends that an adaptive limit is judged on.

#include "support/simulated_backend.hpp"

#include <sluice/duration.hpp>

#include <string>
#include <vector>

namespace simulation {

using namespace std::chrono_literals;

struct phase {
    nanoseconds length;
    std::size_t servers;
    nanoseconds call; // the mean time of one, unloaded
    double arrivals;  // in a second, at random
};

struct scenario {
    std::string name;
    std::vector<phase> phases;
    double least_goodput = 0.95;
    double most_latency = 1.1;
    spread times = spread::uniform;
    crowding when_crowded = crowding::queues;
    sluice::duration start_within = 100ms;
    sluice::duration timeout = sluice::duration::never();
    double lost_share = 0;    // of calls, which take no server and are never answered
    std::size_t clients = 0;  // each makes its next call as soon as its last has ended
    std::size_t limiters = 1; // they share the arrivals
    nanoseconds stagger{};    // from when one limiter gets its first arrival until the next does
};

// The calls that a backend can serve in a second.
inline double capacity(std::size_t servers, nanoseconds call) {
    return static_cast<double>(servers) / std::chrono::duration<double>(call).count();
}

// A phase whose arrivals are `load` times its capacity.
inline phase loaded(nanoseconds length, std::size_t servers, double load = 2, nanoseconds call = 20ms) {
    return {length, servers, call, load * capacity(servers, call)};
}

inline scenario from_cold(nanoseconds length, std::size_t servers, int load) {
    const bool is_small = servers < 8; // so that one place is a large part of the whole
    return {.name = "From cold, " + std::to_string(servers) + " servers, " + std::to_string(load) + "x",
            .phases = {loaded(length, servers, load)},
            .least_goodput = is_small ? 0.9 : 0.95,
            .most_latency = is_small ? 1.2 : 1.1};
}

inline scenario servers_fall(nanoseconds length, std::size_t servers) {
    const phase whole = loaded(length, servers);
    return {.name = "A quarter of " + std::to_string(servers) + " servers, and back",
            .phases = {whole, {length, servers / 4, whole.call, whole.arrivals}, whole}};
}

inline scenario calls_slow_down(nanoseconds length, std::size_t servers) {
    const phase quick = loaded(length, servers);
    return {.name = "Calls 5 times as slow", .phases = {quick, {length, servers, 5 * quick.call, quick.arrivals}}};
}

inline scenario exponential_times(nanoseconds length, std::size_t servers) {
    return {.name = "Exponential times", .phases = {loaded(length, servers)}, .times = spread::exponential};
}

inline scenario bimodal_times(nanoseconds length, std::size_t servers) {
    return {.name = "90% of 1 ms, 10% of 100 ms",
            .phases = {loaded(length, servers, 2, 10900us)},
            .times = spread::bimodal};
}

inline scenario throughput_falls(nanoseconds length, std::size_t servers) {
    return {.name = "Throughput falls when crowded",
            .phases = {loaded(length, servers)},
            .least_goodput = 0.9,
            .most_latency = 1.2,
            .when_crowded = crowding::thrashes};
}

inline scenario only_timeouts(nanoseconds length, std::size_t servers) {
    return {.name = "Only a time-out",
            .phases = {loaded(length, servers)},
            .least_goodput = 0.9,
            .most_latency = 1.2,
            .start_within = sluice::duration::never(),
            .timeout = 200ms};
}

inline scenario only_timeouts_and_a_slowdown(nanoseconds length, std::size_t servers) {
    scenario s = only_timeouts(length, servers);
    const phase quick = loaded(length, servers, 2, 2ms);
    s.name += ", calls of 2, 20 and 2 ms";
    s.phases = {quick, {length, servers, 20ms, quick.arrivals}, quick};
    return s;
}

inline scenario burst(nanoseconds length, std::size_t servers) {
    return {.name = "30% load, then 3x for 10 s",
            .phases = {loaded(length, servers, 0.3), loaded(10s, servers, 3)},
            .most_latency = 1.2};
}

// It has several phases, so that a drift is not averaged away.
inline scenario long_overload(nanoseconds length, std::size_t servers) {
    constexpr int parts = 6;
    return {.name = "An hour of overload", .phases = std::vector<phase>(parts, loaded(length / parts, servers))};
}

inline scenario closed_loop(nanoseconds length, std::size_t servers) {
    return {.name = "A closed loop of " + std::to_string(4 * servers) + " clients",
            .phases = {loaded(length, servers, 0)},
            .clients = 4 * servers};
}

inline scenario long_calls(nanoseconds length, std::size_t servers) {
    return {.name = "Calls of 1 s, " + std::to_string(servers) + " servers",
            .phases = {loaded(length, servers, 2, 1s)},
            .least_goodput = 0.9,
            .most_latency = 1.2};
}

inline scenario lost_calls(nanoseconds length, std::size_t servers) {
    return {.name = "5% of calls hang until a time-out",
            .phases = {loaded(length, servers)},
            .least_goodput = 0.9,
            .most_latency = 1.2,
            .timeout = 500ms,
            .lost_share = 0.05};
}

// The backend's queue grows so slowly that no window's latency is far from that of the one before.
inline scenario slight_overload(nanoseconds length, std::size_t servers) {
    return {.name = "90% load, then 102%",
            .phases = {loaded(length, servers, 0.9), loaded(length, servers, 1.02)},
            .most_latency = 1.2};
}

inline scenario shared_backend(nanoseconds length, std::size_t servers, std::size_t limiters) {
    return {.name = std::to_string(limiters) + " limiters on one backend",
            .phases = {loaded(length, servers)},
            .least_goodput = 0.9,
            .most_latency = 3,
            .limiters = limiters};
}

// They join during the first of several phases, so all but the first of them begin on a backend that is crowded.
inline scenario limiters_join(nanoseconds length, std::size_t servers, std::size_t limiters) {
    scenario s = shared_backend(length, servers, limiters);
    s.name = std::to_string(limiters) + " limiters that start one by one";
    s.phases = long_overload(length, servers).phases;
    s.stagger = s.phases.front().length / static_cast<nanoseconds::rep>(limiters);
    return s;
}

// This has no target: no known rule does well in it.
inline scenario no_knee(nanoseconds length, std::size_t servers) {
    return {.name = "No clear knee",
            .phases = {loaded(length, servers)},
            .least_goodput = 0,
            .most_latency = HUGE_VAL,
            .when_crowded = crowding::shares};
}

} // namespace simulation
