#pragma once

#include "core/thread.hpp"
#include "pool/local_queues.hpp"
#include "pool/pool_tasks.hpp"
#include "queue/fifo_queue.hpp"
#include "task/context_watch.hpp"
#include "workers/engine.hpp"

#include <sluice/thread_pool_options.hpp>

#include <deque>

#include <vector>

namespace sluice::detail {

// The engine of a thread_pool: a fixed set of threads, and one queue from which they take one handler at a time. With
// order::any and more than one thread, local_queues stand in front of that queue.
class pool_core final : public engine {
public:
    pool_core(boost::asio::execution_context& context, std::size_t threads, thread_pool_options settings);

    void start();
    void stop() noexcept;
    void attach();
    void join() noexcept;
    // Stops and joins; on a worker, all the others.
    void end_threads() noexcept;
    statistics stats() const;
    pool_tasks& tasks() noexcept { return tasks_; }
    failure_sink& failures() const noexcept { return *dependents_->failures(); }

    void post(task&& t) override;
    void defer(task&& t) override;
    void run_inline(closure& c) noexcept override { tasks_.run(c); }
    std::size_t threads() const noexcept override { return thread_count_.get(); }

private:
    friend engine;

    struct pool_worker : worker {
        local_queues::local_queue* own = nullptr; // null unless the order is `any`, and for an attached thread
        counter local_posts;
    };

    void run_thread(pool_worker& w) noexcept;
    void call_hook(const std::function<void()>& hook) const noexcept;
    void leave(pool_worker& w) noexcept;
    // For a pool that has stopped.
    void set_aside(task&& t) noexcept;
    void set_queued_aside() noexcept;
    void give_up() noexcept;

    // The worker's loop, and what it asks of its pool.
    void serve(pool_worker& w) noexcept;
    bool keeps(pool_worker&) const noexcept { return !stopped_.load(std::memory_order_acquire); }
    bool take(pool_worker& w, closure& out) noexcept;
    void run(pool_worker& w, closure& c) noexcept;
    void spare_chains() noexcept { queue_.spare_chain(); }
    std::optional<time_point> plan_sleep(pool_worker& w, time_point idle_since) noexcept;

    bool has_work() noexcept override;
    bool ends_when_quiet() noexcept override;
    void on_work_changed() noexcept override { lot().check_quiet(); }
    bool discard_one() noexcept override;
    void refuse_posts() noexcept override;

    const std::function<void()> on_thread_start_;
    const std::function<void()> on_thread_stop_;
    const thread_launcher launcher_;
    const std::shared_ptr<context_watch> dependents_; // futures that must not outwait the pool
    pool_tasks tasks_{*this};
    std::vector<pool_worker> workers_; // never resized
    std::optional<local_queues> local_;
    std::atomic<bool> stopped_{false};
    std::atomic<bool> joining_{false};
    std::atomic<std::uint64_t> late_posts_{0}; // those that found `queue_` closed
    fifo_queue queue_{lot()};                  // it is closed once the pool has stopped

    mutex unrun_mutex_;      // guards these two
    std::deque<task> unrun_; // as in Asio, a stopped pool keeps its handlers until it is destroyed
    bool keeps_unrun_ = true;

    alignas(cache_line) std::mutex join_mutex_; // guards `threads_`
    std::vector<os_thread> threads_;

    mutable std::mutex attached_mutex_; // guards the rest
    std::condition_variable detached_;
    boost::intrusive::list<worker> attached_;
    statistics departed_;  // what attached threads did, and the peak
    counter thread_count_; // also read without it
};

} // namespace sluice::detail
