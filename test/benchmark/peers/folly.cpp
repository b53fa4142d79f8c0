#include "../task_workloads.hpp"

#include <folly/executors/CPUThreadPoolExecutor.h>

namespace bench {
namespace {

struct folly_pool {
    explicit folly_pool(std::size_t threads) : executor(std::pair(threads, threads)) {}
    void post(auto f) { executor.add(std::move(f)); }

    folly::CPUThreadPoolExecutor executor;
};

const enter entry(with_task_workloads<folly_pool>("folly"));

} // namespace
} // namespace bench
