#include "../task_workloads.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

namespace bench {
namespace {

// enqueue is oneTBB's fire-and-forget call.
struct tbb_pool {
    explicit tbb_pool(std::size_t threads) : arena(static_cast<int>(threads), 0) {
        static const tbb::global_control allow(tbb::global_control::max_allowed_parallelism, 5);
    }
    void post(auto f) { arena.enqueue(std::move(f)); }

    tbb::task_arena arena;
};

const enter entry(with_task_workloads<tbb_pool>("oneTBB"));

} // namespace
} // namespace bench
