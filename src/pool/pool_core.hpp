#pragma once

#include "core/thread.hpp"
#include "pool/pool_tasks.hpp"
#include "queue/fifo_queue.hpp"
#include "queue/steal_deque.hpp"
#include "workers/engine.hpp"

#include <vector>

namespace sluice::detail {

// The engine of a thread_pool. Each thread has a lane: an inbox that some of the outside producers post to, and a deque
// for what it posts or fetches itself. Any worker may take from any lane. With one thread there is only the inbox,
// which keeps the order.
class pool_core final : public engine {
public:
    pool_core(boost::asio::execution_context& context, std::size_t threads, std::string name, error_handler on_error);

    void start();
    void stop() noexcept;
    void attach();
    void join() noexcept;
    // Stops and joins; on a worker, all the others.
    void end_threads() noexcept;
    statistics stats() const;
    pool_tasks& tasks() noexcept { return tasks_; }

    void post(task&& t) override;
    void run_inline(closure& c) noexcept override { tasks_.run(c); }
    std::size_t threads() const noexcept override { return thread_count_.get(); }

private:
    friend engine;
    struct lane;

    struct pool_worker : worker {
        lane* own = nullptr; // an attached thread has none, nor has the only one
        counter local_posts;
        std::size_t next_inbox = 0;
        std::size_t suspect = 0; // the lane that it is watching for a stuck owner, and that owner's count then
        std::uint64_t suspect_started = 0;
    };

    struct lane {
        explicit lane(parking_lot& lot) : inbox(lot), deque(lot) {}

        pool_worker owner;
        fifo_queue inbox;
        steal_deque<512> deque;
    };

    static constexpr std::size_t batch_size = 64;

    // The worker's loop.
    void serve(pool_worker& w) noexcept;
    bool keeps(pool_worker&) const noexcept { return !stopped_.load(std::memory_order_acquire); }
    bool take(pool_worker& w, closure& out) noexcept;
    static void caught(pool_worker& w) noexcept { w.local_posts.add(); }
    void run(pool_worker& w, closure& c) noexcept;
    static std::optional<time_point> plan_sleep(pool_worker&, time_point) noexcept { return never; }

    bool take_turn(pool_worker& w, closure& out) noexcept;
    bool take_posted(pool_worker& w, closure& out, bool linger) noexcept;
    bool steal(pool_worker& w, closure& out) noexcept;
    template <class Fetch>
    static bool fetch_batch(pool_worker& w, closure& out, Fetch fetch) noexcept;

    bool has_work() noexcept override;
    bool ends_when_quiet() noexcept override;
    void on_work_changed() noexcept override { lot().check_quiet(); }
    bool discard_one() noexcept override;
    void refuse_posts() noexcept override;

    const std::size_t size_;
    const thread_launcher launcher_;
    pool_tasks tasks_{*this};
    std::vector<std::unique_ptr<lane>> lanes_;
    std::atomic<bool> stopped_{false};
    std::atomic<bool> joining_{false};

    alignas(cache_line) std::mutex join_mutex_; // guards `threads_`
    std::vector<os_thread> threads_;

    mutable std::mutex roster_mutex_; // guards the rest
    std::condition_variable detached_;
    boost::intrusive::list<worker> attached_;
    statistics departed_; // what attached threads did, and the peak
    counter thread_count_;
};

} // namespace sluice::detail
