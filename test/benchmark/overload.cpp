// An open-loop load: arrivals come at random at a set rate, whatever becomes of the earlier ones. Prints rows of: load
// as a multiple of capacity, contender, goodput as a share of capacity, the 99th percentile of the latency of served
// requests in ms, and the growth of the heap in MB.

#include "harness.hpp"

#include <sluice/executor_service.hpp>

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

template <class Offer, class Stop>
void drive(const char* who, double load, Offer offer, Stop stop) {
    std::vector<double> latencies; // only the worker writes it
    latencies.reserve(2 * length / service_time);
    std::mt19937 random(1);
    std::exponential_distribution<double> gap(load / std::chrono::duration<double, std::nano>(service_time).count());
    const std::size_t heap_before = mallinfo2().uordblks;
    const auto start = clock::now();
    for (auto next = start; next < start + length; next += std::chrono::nanoseconds(std::llround(gap(random)))) {
        std::this_thread::sleep_until(next);
        offer([&latencies, arrival = clock::now()] {
            spin_for(service_time);
            latencies.push_back(nanoseconds_since(arrival) / 1e6);
        });
    }
    const double growth = static_cast<double>(mallinfo2().uordblks) - static_cast<double>(heap_before);
    stop();
    const auto in_time = std::count_if(latencies.begin(), latencies.end(),
                                       [](double ms) { return ms <= static_cast<double>(deadline.count()); });
    std::printf("%.1f\t%s\t%.3f\t%.1f\t%.2f\n", load, who, static_cast<double>(in_time) / (length / service_time),
                percentile(latencies, 99), growth / 1e6);
    std::fflush(stdout);
}

} // namespace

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
