#include "../task_workloads.hpp"

#include <taskflow/taskflow.hpp>

namespace bench {
namespace {

struct taskflow_pool {
    explicit taskflow_pool(std::size_t threads) : executor(threads) {}
    void post(auto f) { executor.silent_async(std::move(f)); }

    tf::Executor executor;
};

const enter entry(with_task_workloads<taskflow_pool>("Taskflow"));

} // namespace
} // namespace bench
