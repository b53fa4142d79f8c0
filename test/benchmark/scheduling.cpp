// A scheduler against one steady_timer per task, both on an io_context.

#include "harness.hpp"

#include <sluice/scheduler.hpp>

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>

#include <deque>
#include <numeric>
#include <random>

namespace bench {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;

struct timer_per_task {
    explicit timer_per_task(asio::io_context& context) : io(context) {}

    void add(clock::time_point due, auto f) {
        timers.emplace_back(io, due).async_wait([f](boost::system::error_code aborted) {
            if (!aborted)
                f();
        });
    }
    void cancel(std::size_t i) { timers[i].cancel(); }

    asio::io_context& io;
    std::deque<asio::steady_timer> timers;
};

struct one_scheduler {
    explicit one_scheduler(asio::io_context& io) : scheduler(io) {}

    void add(clock::time_point due, auto f) { futures.push_back(scheduler.schedule_at(due, f)); }
    void cancel(std::size_t i) { futures[i].cancel(); }

    sluice::scheduler scheduler;
    std::deque<sluice::scheduled_future<void>> futures;
};

// The due times come in random order. For firing they have all just passed, so that no waiting is measured.
template <class Tasks>
double schedule_then(bool cancel, std::size_t n) {
    std::vector<int> offsets(n);
    std::iota(offsets.begin(), offsets.end(), 0);
    std::shuffle(offsets.begin(), offsets.end(), std::mt19937(1));
    std::size_t fired = 0;
    asio::io_context io;
    const auto start = clock::now();
    {
        Tasks tasks(io);
        for (const int offset : offsets)
            tasks.add(start + (cancel ? 1h : -2s) + std::chrono::microseconds(offset), [&fired] { ++fired; });
        for (std::size_t i = 0; cancel && i < n; ++i)
            tasks.cancel(i);
        io.run();
    }
    if (fired != (cancel ? 0 : n))
        throw std::logic_error("the wrong number of tasks fired");
    return nanoseconds_since(start, n);
}

template <class Tasks>
double lateness() {
    std::vector<double> late;
    asio::io_context io;
    Tasks tasks(io);
    const auto start = clock::now() + 5ms;
    for (int i = 0; i < 1000; ++i) {
        const auto due = start + i * 500us;
        tasks.add(due, [&late, due] { late.push_back(nanoseconds_since(due)); });
    }
    io.run();
    return percentile(late, 99);
}

} // namespace

void compare_scheduling() {
    for (const std::size_t n : {100'000U, 1'000'000U}) {
        for (const bool cancel : {true, false}) {
            compare(
                std::string("schedule and ") + (cancel ? "cancel, " : "fire, ") + std::to_string(n), "scheduler",
                [=] { return schedule_then<timer_per_task>(cancel, n); },
                [=] { return schedule_then<one_scheduler>(cancel, n); });
        }
    }
    compare("99th percentile of lateness", "scheduler", lateness<timer_per_task>, lateness<one_scheduler>);
}

} // namespace bench
