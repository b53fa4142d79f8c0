#pragma once

// Pools that run the shipped loop, work_loop. A lost wake-up leaves every thread blocked, which Relacy reports.

#include "drivers.hpp"
#include "fixtures.hpp"
#include "pool/pool_core.hpp"
#include "stubs.hpp"
#include "workers/work_loop.hpp"

#include <sluice/available_cpus.hpp>

namespace sluice::detail {

// Something that a thread can block on until it has happened.
class event {
public:
    void raise() {
        const std::lock_guard lock(mutex_);
        raised_ = true;
        changed_.notify_all();
    }

    void wait() {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [this] { return raised_; });
    }

private:
    mutex mutex_;
    condition_variable changed_;
    bool raised_ = false;
};

// All that is behind a thread_pool. Its threads are left for the check to run.
class small_pool {
public:
    explicit small_pool(std::size_t threads, order o = order::fifo)
        : core_(std::make_shared<pool_core>(context_, threads, thread_pool_options{.name = "model", .order = o})),
          io(*model_driver::latest) {
        starting = this;
        model::on_thread_start = [](std::function<void()> body) { starting->threads_.push_back(std::move(body)); };
        core_->start();
    }

    pool_core* operator->() const noexcept { return core_.get(); }

    template <class F>
    void post(F f) {
        core_->post(task(std::move(f)));
    }

    // An actor that is the pool's next thread.
    std::function<void()> worker() {
        return [this, n = started_++] { std::exchange(threads_[n], nullptr)(); };
    }

private:
    static inline small_pool* starting = nullptr;

    boost::asio::execution_context context_;
    const std::shared_ptr<pool_core> core_;
    std::vector<std::function<void()>> threads_;
    std::size_t started_ = 0;

public:
    model_driver& io;
};

// The same loop with what only a service has: the other kinds of queue, and sleeps that time out.
class timed_pool final : private boost::asio::execution_context, public engine, private job_host {
public:
    explicit timed_pool(queue_kind kind)
        : engine(*static_cast<execution_context*>(this), "model", {}, io_driver::ordering::none),
          tasks_(make_open(kind, lot(), *this, 8)) {}

    void stop() {
        stopped_.store(true, std::memory_order_relaxed); // the weakest order: the lot's ticket has to carry it
        lot().wake_all();
    }

    std::function<void()> actor() {
        return [this, &sleeper = lot().enrol()] {
            worker w;
            w.sleeper = &sleeper;
            const scoped_value in_pool(this_worker_binding, {.pool = this, .self = &w});
            source own{*this};
            work_loop<source>::run(*this, own, available_cpus());
            lot().resign(sleeper);
        };
    }

private:
    struct source {
        bool keeps() const { return !pool.stopped_.load(std::memory_order_relaxed); }
        bool take(closure& out) { return pool.tasks_->pop(out, false); }
        void run(closure& c) { pool.run_inline(c); }
        void spare_chains() noexcept {}
        // Only a first sleep may time out, since later ones would make up for a lost wake-up.
        std::optional<time_point> plan_sleep(time_point) { return std::exchange(deadline, never); }

        timed_pool& pool;
        time_point deadline = model::choose(2) == 0 ? some_day : never;
    };

    void enqueue(task&& t) override { expect(tasks_->push(t, push_mode::if_open) == push_result::queued); }
    void run_inline(closure& c) noexcept override { c.ops->run(c); }
    bool run_completion(closure& c) noexcept override { return run_inline(c), true; }
    task hosted(task t) override { return t; }
    bool ends_when_quiet() noexcept override { return false; }
    std::size_t threads() const noexcept override { return 2; }
    bool has_work() noexcept override { return !tasks_->empty(); }
    void on_work_changed() noexcept override {}
    bool discard_one() noexcept override { return false; }
    void refuse_posts() noexcept override {}
    void withdraw(job& j, errc) noexcept override { tasks_->withdraw(j); }

    const std::unique_ptr<task_queue> tasks_;
    atomic<bool> stopped_{false};
};

} // namespace sluice::detail
