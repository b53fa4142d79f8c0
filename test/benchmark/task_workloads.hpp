#pragma once

// Workloads for any `Pool` that has Pool(threads) and post(f). Each returns nanoseconds per task.

#include "harness.hpp"

#include <array>
#include <atomic>
#include <ctime>
#include <future>
#include <latch>
#include <thread>

namespace bench {

// Counts finished tasks on a cache line per thread, so that the counting is not what is measured.
class tally {
public:
    void add() noexcept {
        static std::atomic<unsigned> threads{0};
        constinit thread_local unsigned mine = 0;
        if (mine == 0)
            mine = ++threads;
        slots_[mine % slots_.size()].count.fetch_add(1, std::memory_order_release);
    }

    void await(std::size_t expected) const {
        for (;; std::this_thread::sleep_for(std::chrono::microseconds(100))) {
            std::size_t sum = 0;
            for (const slot& s : slots_)
                sum += s.count.load(std::memory_order_acquire);
            if (sum >= expected)
                return;
        }
    }

private:
    struct alignas(128) slot {
        std::atomic<std::size_t> count{0};
    };
    std::array<slot, 16> slots_;
};

// Lets the pool start its threads and fall asleep.
template <class Pool>
void warm_up(Pool& pool, std::size_t threads = 2) {
    const std::size_t tasks = std::max<std::size_t>(threads, 64);
    tally done;
    for (std::size_t i = 0; i < tasks; ++i)
        pool.post([&done] { done.add(); });
    done.await(tasks);
    std::this_thread::sleep_for(std::chrono::milliseconds(2 + threads / 20));
}

template <class Pool, class Make>
double flood(std::size_t producers, std::size_t workers, std::size_t tasks, Make make_task) {
    tally done;
    Pool pool(workers);
    warm_up(pool);
    const auto start = clock::now();
    std::vector<std::thread> threads;
    for (std::size_t p = 0; p < producers; ++p) {
        threads.emplace_back([&] {
            for (std::size_t i = tasks / producers; i > 0; --i)
                pool.post(make_task(done));
        });
    }
    for (std::thread& t : threads)
        t.join();
    done.await(tasks);
    return nanoseconds_since(start, tasks);
}

// A task that posts `Children` more, until `depth` runs out.
template <class Pool, int Children>
struct spawner {
    void operator()() const {
        if (depth == 0)
            return leaves->add();
        for (int i = 0; i < Children; ++i)
            pool->post(spawner{pool, leaves, depth - 1});
    }

    Pool* pool;
    tally* leaves;
    std::size_t depth;
};

template <class Pool, int Children>
double spawn(std::size_t roots, std::size_t depth) {
    tally leaves;
    Pool pool(2);
    warm_up(pool);
    const auto start = clock::now();
    for (std::size_t i = 0; i < roots; ++i)
        pool.post(spawner<Pool, Children>{&pool, &leaves, depth});
    leaves.await(Children == 1 ? roots : roots << depth);
    return nanoseconds_since(start, roots * (Children == 1 ? depth : std::size_t{2} << depth));
}

template <class Pool>
double round_trip(bool caller_spins) {
    constexpr int trips = 2000;
    std::atomic<int> answered{0};
    Pool pool(2);
    warm_up(pool);
    const auto start = clock::now();
    for (int i = 1; i <= trips; ++i) {
        if (caller_spins) {
            pool.post([&answered, i] { answered.store(i, std::memory_order_release); });
            while (answered.load(std::memory_order_acquire) != i)
                std::this_thread::yield();
        } else {
            const auto reply = std::make_shared<std::promise<void>>();
            pool.post([reply] { reply->set_value(); });
            reply->get_future().wait();
        }
    }
    return nanoseconds_since(start, trips);
}

// The CPU time of the whole process, producer included.
template <class Pool>
double cpu_at_a_trickle(std::size_t threads) {
    constexpr std::size_t tasks = 300;
    tally done;
    Pool pool(threads);
    warm_up(pool, threads);
    const std::clock_t start = std::clock();
    for (std::size_t i = 0; i < tasks; ++i) {
        pool.post([&done] { done.add(); });
        std::this_thread::sleep_for(std::chrono::microseconds(500));
    }
    done.await(tasks);
    return static_cast<double>(std::clock() - start) * 1e9 / CLOCKS_PER_SEC / tasks;
}

inline constexpr auto tiny = [](tally& done) { return [&done] { done.add(); }; };

template <class Pool>
contender with_floods(std::string name, std::size_t tasks = 1'000'000) {
    return {std::move(name),
            {{"flood, 1 producer, 1 worker", [=] { return flood<Pool>(1, 1, tasks, tiny); }},
             {"flood, 1 producer, 2 workers", [=] { return flood<Pool>(1, 2, tasks, tiny); }},
             {"flood, 4 producers, 4 workers", [=] { return flood<Pool>(4, 4, tasks, tiny); }},
             {"round trip, caller blocks", [] { return round_trip<Pool>(false); }},
             {"round trip, caller spins", [] { return round_trip<Pool>(true); }}}};
}

template <class Pool>
contender with_spawns(std::string name) {
    return {
        std::move(name),
        {{"task tree", [] { return spawn<Pool, 2>(1, 19); }}, {"chains", [] { return spawn<Pool, 1>(8, 125'000); }}}};
}

template <class Pool>
contender with_task_workloads(std::string name) {
    const auto busy = [](std::chrono::microseconds length) {
        return [length](tally& done) { return [&done, length] { spin_for(length), done.add(); }; };
    };
    const auto large = [](tally& done) { return [&done, load = std::array<char, 192>{}] { (void)load, done.add(); }; };
    const auto owning = [](tally& done) {
        return [&done, owner = std::shared_ptr<int>()] { (void)owner, done.add(); };
    };
    contender c = with_floods<Pool>(std::move(name));
    for (auto& workload : with_spawns<Pool>({}).workloads)
        c.workloads.push_back(std::move(workload));
    c.workloads.insert(
        c.workloads.end(),
        {{"CPU at one task per 500 us", [] { return cpu_at_a_trickle<Pool>(2); }},
         {"tasks of 1 us", [=] { return flood<Pool>(1, 2, 100'000, busy(std::chrono::microseconds(1))); }},
         {"tasks of 100 us", [=] { return flood<Pool>(1, 2, 1000, busy(std::chrono::microseconds(100))); }},
         {"200-byte closure", [=] { return flood<Pool>(1, 2, 500'000, large); }},
         {"closure with a destructor", [=] { return flood<Pool>(1, 2, 500'000, owning); }}});
    return c;
}

} // namespace bench
