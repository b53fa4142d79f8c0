// Futures, offloading, timings and long backlogs, each against what a program would do without them.

#include "pools.hpp"
#include "task_workloads.hpp"

#include <sluice/thread_pool.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>

#include <malloc.h>

namespace bench {
namespace {

namespace asio = boost::asio;

template <class Pool, class Submit>
double futures(Submit submit) {
    constexpr int rounds = 200;
    constexpr int batch = 1000;
    Pool pool(2);
    warm_up(pool);
    std::vector<decltype(submit(pool.context, 0))> pending;
    const auto start = clock::now();
    for (int round = 0; round < rounds; ++round, pending.clear()) {
        for (int i = 0; i < batch; ++i)
            pending.push_back(submit(pool.context, i));
        for (auto& f : pending)
            f.get();
    }
    return nanoseconds_since(start, std::size_t{rounds} * batch);
}

template <class Context, class Hop>
asio::awaitable<void> hop_repeatedly(Context& context, Hop hop, std::size_t times) {
    for (; times > 0; --times)
        co_await hop(context);
}

// Coroutines on an io_context, each offloading one small call after another.
template <class Pool, class Hop>
double offloads(std::size_t coroutines, std::size_t each, Hop hop) {
    asio::io_context io;
    Pool pool(2);
    warm_up(pool);
    const auto start = clock::now();
    for (std::size_t i = 0; i < coroutines; ++i)
        asio::co_spawn(io, hop_repeatedly(pool.context, hop, each), asio::detached);
    io.run();
    return nanoseconds_since(start, coroutines * each);
}

asio::awaitable<int> answer() {
    co_return 42;
}

// Queues all the tasks before the first runs. The heap is trimmed, so that every size pays for its pages.
template <class Pool>
double backlog(std::size_t tasks) {
    malloc_trim(0);
    tally done;
    Pool pool(1);
    std::latch release(1);
    pool.post([&] { release.wait(); });
    const auto start = clock::now();
    for (std::size_t i = 0; i < tasks; ++i)
        pool.post(tiny(done));
    release.count_down();
    done.await(tasks);
    return nanoseconds_since(start, tasks);
}

template <class Pool>
void compare_backlogs(const std::string& name) {
    compare(
        "ten million queued against one million, " + name, name, [] { return backlog<Pool>(1'000'000); },
        [] { return backlog<Pool>(10'000'000); });
}

void timed(sluice::options& o) {
    o.timings = true;
}

} // namespace

void compare_features() {
    using plain = asio_style<asio::thread_pool>;
    using service = asio_style<fixed_service<>>;
    compare(
        "submit against post with use_future", "executor_service",
        [] {
            return futures<plain>([](auto& p, int i) { return asio::post(p, asio::use_future([i] { return i; })); });
        },
        [] { return futures<service>([](auto& p, int i) { return p.submit([i] { return i; }); }); });

    const auto spawn_hop = [](auto& p) { return asio::co_spawn(p, answer(), asio::use_awaitable); };
    const auto submit_hop = [](auto& p) { return p.async_submit([] { return 42; }, asio::use_awaitable); };
    for (const auto& [coroutines, each] : {std::pair<std::size_t, std::size_t>{1, 4000}, {64, 1000}}) {
        compare(
            "async_submit against co_spawn, " + std::to_string(coroutines) + " at a time", "executor_service",
            [&, n = coroutines, m = each] { return offloads<plain>(n, m, spawn_hop); },
            [&, n = coroutines, m = each] { return offloads<service>(n, m, submit_hop); });
    }

    compare(
        "timings on against off", "executor_service", [] { return flood<service>(1, 1, 1'000'000, tiny); },
        [] { return flood<asio_style<fixed_service<timed>>>(1, 1, 1'000'000, tiny); });

    for (const auto& comparison : peer_comparisons())
        comparison();

    compare_backlogs<asio_style<sluice::thread_pool>>("thread_pool");
    compare_backlogs<service>("executor_service");
}

} // namespace bench
