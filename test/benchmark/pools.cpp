#include "pools.hpp"

#include "io_workloads.hpp"

#include <sluice/thread_pool.hpp>

#include <boost/asio/thread_pool.hpp>
#include <boost/lockfree/queue.hpp>

namespace bench {
namespace {

// The bounds are never reached, and the hand-off's producer waits for a worker, so every task runs on the pool.
void bounded(sluice::options& o) {
    o.queue = sluice::queue::bounded(2'000'000);
}
void lockfree(sluice::options& o) {
    o.queue = sluice::queue::lockfree(2'000'000);
}
void priority(sluice::options& o) {
    o.queue = sluice::queue::priority(2'000'000);
}
void handoff(sluice::options& o) {
    o.queue = sluice::queue::handoff();
    o.on_reject = sluice::reject::block_for(std::chrono::hours(1));
}

struct any_order_pool : sluice::thread_pool {
    explicit any_order_pool(std::size_t threads) : thread_pool({.threads = threads, .order = sluice::order::any}) {}
};

// asio::post cannot carry a priority, so this one uses execute().
struct eight_priorities {
    explicit eight_priorities(std::size_t threads) : service(threads) {}

    void post(auto f) {
        constinit thread_local int next = 0;
        service.execute({.priority = next++ % 8}, std::move(f));
    }

    fixed_service<priority> service;
};

// Boost's queue with nothing around it: no bound, no counters, and workers that never sleep.
class bare_lockfree {
public:
    explicit bare_lockfree(std::size_t threads) {
        while (workers_.size() < threads)
            workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
    }

    void post(auto f) {
        sluice::task t(std::move(f));
        queue_.push(std::exchange(closure_of(t), {}));
    }

private:
    void work(const std::stop_token& stop) {
        for (sluice::detail::closure c{}; !stop.stop_requested();) {
            if (queue_.pop(c)) {
                c.ops->run(c);
            } else {
                sluice::detail::relax(128);
                std::this_thread::yield();
            }
        }
    }

    boost::lockfree::queue<sluice::detail::closure> queue_{0};
    std::vector<std::jthread> workers_;
};

} // namespace

void compare_pools() {
    const contender baseline = with_all_workloads<asio_style<asio::thread_pool>>("asio::thread_pool");
    std::vector<contender> all = {baseline,
                                  with_all_workloads<asio_style<sluice::thread_pool>>("sluice::thread_pool"),
                                  with_all_workloads<asio_style<fixed_service<>>>("executor_service"),
                                  with_spawns<asio_style<any_order_pool>>("order::any"),
                                  with_floods<asio_style<fixed_service<bounded>>>("bounded"),
                                  with_floods<asio_style<fixed_service<lockfree>>>("lockfree"),
                                  with_floods<bare_lockfree>("Boost.Lockfree alone"),
                                  with_floods<asio_style<fixed_service<priority>>>("priority"),
                                  with_floods<eight_priorities>("8 priorities", 300'000),
                                  with_floods<asio_style<fixed_service<handoff>>>("handoff", 20'000)};
    all.insert(all.end(), contenders().begin(), contenders().end());
    for (const auto& [workload, on_asio] : baseline.workloads) {
        for (const contender& c : all) {
            for (const auto& [name, on_contender] : c.workloads) {
                if (name == workload)
                    compare(workload, c.name, on_asio, on_contender);
            }
        }
    }
}

} // namespace bench
