#pragma once

#include "core/thread.hpp"
#include "pool/pool_queue.hpp"
#include "pool/pool_tasks.hpp"

#include <sluice/thread_pool_options.hpp>

#include <vector>

namespace sluice::detail {

// The engine of a thread_pool: a fixed set of threads, and those that are attached, which serve a pool_queue.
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

    void defer(task&& t) override;
    void run_inline(closure& c) noexcept override { tasks_.run(c); }
    task hosted(task t) override;
    void make_helpable(job& j) override;
    std::size_t threads() const noexcept override { return thread_count_.get(); }

private:
    struct pool_worker : worker {
        pool_queue::own_queue* own = nullptr; // null unless the order is `any`, and for an attached thread
        std::vector<task> deferred;           // by the handler that it is running
    };
    struct work_source;

    void serve(pool_worker& w, bool calls_hooks) noexcept;
    void run(pool_worker& w, closure& c) noexcept;
    void post_deferred(pool_worker& w) noexcept;
    void give_up() noexcept;

    void enqueue(task&& t) override;
    bool run_completion(closure& c) noexcept override;
    bool has_work() noexcept override { return !queue_.empty(); }
    bool ends_when_quiet() noexcept override;
    void on_work_changed() noexcept override { lot().check_quiet(); }
    bool discard_one() noexcept override { return queue_.discard_one(); }
    void refuse_posts() noexcept override { queue_.keep_nothing(); }

    // It is the calling thread's part in this pool only if is_worker().
    static inline constinit thread_local pool_worker* this_worker = nullptr;

    const std::function<void()> on_thread_start_;
    const std::function<void()> on_thread_stop_;
    const thread_launcher launcher_;
    const std::size_t cpus_;
    pool_tasks tasks_{*this};
    std::vector<pool_worker> workers_; // never resized
    std::atomic<bool> stopped_{false};
    std::atomic<bool> joining_{false};
    pool_queue queue_; // it is closed once the pool has stopped

    alignas(cache_line) std::mutex join_mutex_; // guards `threads_`
    std::vector<os_thread> threads_;

    mutable std::mutex attached_mutex_; // guards the rest
    std::condition_variable detached_;
    boost::intrusive::list<worker> attached_;
    statistics departed_;  // what attached threads did, and the peak
    counter thread_count_; // also read without it
};

} // namespace sluice::detail
