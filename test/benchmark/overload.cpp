// Open-loop loads: arrivals come at random at a set rate, whatever becomes of the earlier ones.

#include "harness.hpp"

#include <sluice/executor_service.hpp>
#include <sluice/limiter.hpp>

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include <random>
#include <thread>

#include <malloc.h>

namespace bench {
namespace {

using namespace std::chrono_literals;

// One worker, which leaves the other core to the arrivals.
constexpr auto service_time = 1ms;
constexpr auto start_within = 20ms;
constexpr auto deadline = start_within + 2 * service_time; // a reply later than this is of no use
constexpr auto length = 4s;

// Calls `arrive` for `duration`, at `load` times capacity.
template <class Arrive>
void arrivals(double load, clock::duration duration, Arrive arrive) {
    std::mt19937 random(1);
    std::exponential_distribution<double> gap(load / std::chrono::duration<double, std::nano>(service_time).count());
    const auto start = clock::now();
    for (auto next = start; next < start + duration; next += std::chrono::nanoseconds(std::llround(gap(random)))) {
        std::this_thread::sleep_until(next);
        arrive();
    }
}

double heap_mb() {
    return static_cast<double>(mallinfo2().uordblks) / 1e6;
}

// Prints a row of: load as a multiple of capacity, contender, goodput as a share of capacity, the 99th percentile of
// the latency of served requests in ms, and the growth of the heap in MB.
template <class Offer, class Stop>
void drive(const char* who, double load, Offer offer, Stop stop) {
    std::vector<double> latencies; // only the worker writes it
    latencies.reserve(2 * length / service_time);
    const double heap_before = heap_mb();
    arrivals(load, length, [&] {
        offer([&latencies, arrival = clock::now()] {
            spin_for(service_time);
            latencies.push_back(nanoseconds_since(arrival) / 1e6);
        });
    });
    const double growth = heap_mb() - heap_before;
    stop();
    const auto in_time = std::count_if(latencies.begin(), latencies.end(),
                                       [](double ms) { return ms <= static_cast<double>(deadline.count()); });
    std::printf("%.1f\t%s\t%.3f\t%.1f\t%.2f\n", load, who, static_cast<double>(in_time) / (length / service_time),
                percentile(latencies, 99), growth);
    std::fflush(stdout);
}

// No task has a deadline. Nothing is shed in the first interval, so about 100 tasks wait longer than the target. They
// are in the sample, and the run is long enough for them to be under 1% of it.
void shed(const char* who, sluice::task_service& service) {
    constexpr auto half = 8s;
    std::vector<double> waits; // only the running task writes it
    waits.reserve(4 * half / service_time);
    const auto arrive = [&] {
        service.execute([&waits, arrival = clock::now()] {
            waits.push_back(nanoseconds_since(arrival) / 1e6);
            spin_for(service_time);
        });
    };
    arrivals(10, half, arrive);
    const double heap_halfway = heap_mb();
    arrivals(10, half, arrive);
    const double growth = heap_mb() - heap_halfway;
    service.shutdown_now();
    service.await_termination();
    const std::string setting = "shedding at 5 ms, at ten times capacity for 16 s: ";
    print(setting + "share of capacity served", who, static_cast<double>(waits.size()) / (2 * half / service_time));
    print(setting + "99th percentile of the wait, ms", who, percentile(waits, 99));
    print(setting + "heap growth in the second half, MB", who, growth);
}

// One tenant floods at ten times capacity, and another asks for a tenth of it.
void flood_beside_tenant(const char* who, bool has_keys) {
    boost::asio::thread_pool pool(1);
    sluice::limiter limiter(pool, {.queue = sluice::queue::bounded(256), .queue_per_key = 32});
    std::vector<double> waits; // of the modest tenant; only the running task writes it
    std::mt19937 random(2);
    std::bernoulli_distribution is_modest(0.1 / 10.1);
    double asked = 0;
    double refused = 0;
    arrivals(10.1, length, [&] {
        const bool modest = is_modest(random);
        const char* const tenant = modest ? "modest" : "flooding";
        const auto reply =
            limiter.try_submit({.key = has_keys ? tenant : ""}, [&waits, modest, arrival = clock::now()] {
                if (modest)
                    waits.push_back(nanoseconds_since(arrival) / 1e6);
                spin_for(service_time);
            });
        asked += modest;
        refused += modest && reply.error();
    });
    limiter.join();
    const std::string setting = "a tenant at a tenth of capacity, beside one at ten times: ";
    print(setting + "share refused", who, refused / asked);
    print(setting + "99th percentile of the wait, ms", who, percentile(waits, 99));
}

} // namespace

// Prints rows of: measure, contender, value.
void report_shedding() {
    constexpr sluice::shedding rule{5ms, 100ms};
    sluice::executor_service service({.core_threads = 1, .queue = sluice::queue::unbounded(), .shed = rule});
    shed("executor_service", service);
    boost::asio::thread_pool pool(1);
    sluice::limiter limiter(pool, {.shed = rule});
    shed("limiter", limiter);

    flood_beside_tenant("limiter with keys", true);
    flood_beside_tenant("limiter without keys", false);
}

void report_overload() {
    for (const double load : {0.5, 0.8, 1.0, 1.5, 2.0, 3.0, 5.0, 10.0}) {
        boost::asio::thread_pool pool(1);
        drive(
            "asio::thread_pool", load, [&](auto f) { boost::asio::post(pool, f); }, [&] { pool.stop(), pool.join(); });

        sluice::executor_service service({.core_threads = 1, .queue = sluice::queue::bounded(64)});
        drive(
            "executor_service", load, [&](auto f) { service.try_submit({.start_within = start_within}, f); },
            [&] { service.shutdown_now(), service.await_termination(); });
    }
}

} // namespace bench
