#include "../pools.hpp"
#include "../task_workloads.hpp"

#include <sluice/promise.hpp>
#include <sluice/thread_pool.hpp>

#include <folly/executors/CPUThreadPoolExecutor.h>
#include <folly/futures/Future.h>

namespace bench {
namespace {

struct folly_pool {
    explicit folly_pool(std::size_t threads) : executor(std::pair(threads, threads)) {}
    void post(auto f) { executor.add(std::move(f)); }

    folly::CPUThreadPoolExecutor executor;
};

const enter entry(with_task_workloads<folly_pool>("folly"));

// Each link adds one, on a pool of two threads. The chain is built before it is set off.
constexpr int links = 100'000;

double folly_chain() {
    folly_pool pool(2);
    warm_up(pool);
    const auto start = clock::now();
    folly::Promise<int> first;
    folly::Future<int> last = first.getSemiFuture().via(&pool.executor);
    for (int i = 0; i < links; ++i)
        last = std::move(last).thenValue([](int n) { return n + 1; });
    first.setValue(0);
    return nanoseconds_since(start, static_cast<std::size_t>(std::move(last).get()));
}

double sluice_chain() {
    asio_style<sluice::thread_pool> pool(2);
    warm_up(pool);
    const auto start = clock::now();
    sluice::promise<int> first;
    sluice::future<int> last = first.get_future();
    for (int i = 0; i < links; ++i)
        last = std::move(last).then(pool.context, [](int n) { return n + 1; });
    first.set_value(0);
    return nanoseconds_since(start, static_cast<std::size_t>(last.get()));
}

const bool has_chain = (peer_comparisons().push_back([] {
    compare("a chain of then against folly's", "sluice::thread_pool", folly_chain, sluice_chain);
}),
                        true);

} // namespace
} // namespace bench
