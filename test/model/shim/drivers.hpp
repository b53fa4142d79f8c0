#pragma once

// Stand-ins for the two I/O drivers, over an epoll whose operations a check begins and finishes by hand.

#include "asio/io_driver.hpp"
#include "core/scope.hpp"
#include "task/task_slot.hpp"

#include <list>

namespace sluice::detail {

class model_driver : public io_driver {
public:
    explicit model_driver(client& c) : client_(c) {
        latest = this;
        has_io_objects_.store(model::choose(2) == 0);
    }

    virtual ~model_driver() = default;

    static inline model_driver* latest = nullptr;

    // As in Asio, the pool hears of neither call, though the first I/O object ends a wait.
    void begin_operation() {
        ++pending_;
        if (!has_io_objects_.exchange(true))
            wake();
    }

    void finish_operation(task handler) {
        change([&] { finished_.push_back(counted(std::move(handler))); });
    }

protected:
    using operations = std::list<task>;

    static task counted(task handler) {
        return task([handler = std::move(handler)]() mutable {
            handler();
            ++ended_here;
        });
    }

    void change(auto f) {
        const std::lock_guard lock(mutex_);
        f();
        changed_.notify_all();
    }

    void block(std::unique_lock<mutex>& lock, time_point deadline, auto has_events) {
        model::expect(!std::exchange(has_sleeper_, true));
        const auto ends = [&] { return is_woken_ || has_events(); };
        if (deadline == never)
            changed_.wait(lock, ends);
        else
            changed_.wait_until(lock, deadline, ends);
        has_sleeper_ = is_woken_ = false;
    }

    void wake() noexcept override {
        change([this] { is_woken_ = true; });
    }

    bool has_pending() noexcept override { return pending_.load() > 0; }
    void serve(const std::function<void()>& loop) noexcept override { loop(); }
    void run_handler(closure&) noexcept override { model::expect(false); }

    bool settle() noexcept override {
        const long ended = std::exchange(ended_here, 0);
        return ended > 0 && pending_.fetch_sub(ended) == ended;
    }

    static inline constinit thread_local long ended_here = 0;

    client& client_;
    atomic<long> pending_{0};
    mutex mutex_; // guards the rest, also in a derived class
    condition_variable changed_;
    operations finished_;
    bool has_sleeper_ = false;
    bool is_woken_ = false;
    bool is_polling_ = false;
};

// It hands what has finished to the pool's queue.
class tuned_model final : public model_driver {
public:
    using model_driver::model_driver;

private:
    bool take_post(task&) override { return false; }
    void catch_up() noexcept override { collect(); }
    bool has_events() const noexcept { return !is_polling_ && !finished_.empty(); }

    bool take_events() noexcept {
        if (!has_events())
            return false;
        ready_.swap(finished_);
        return is_polling_ = true;
    }

    bool wait(time_point deadline) noexcept override {
        std::unique_lock lock(mutex_);
        block(lock, deadline, [this] { return has_events(); });
        return take_events();
    }

    bool collect() noexcept override {
        std::unique_lock lock(mutex_);
        const bool found = !has_sleeper_ && take_events();
        lock.unlock();
        if (found)
            queue_collected();
        return found;
    }

    void queue_collected() noexcept override {
        const scoped_value here(collecting, this);
        for (task& t : std::exchange(ready_, {}))
            client_.queue_completion(std::move(t));
        change([this] { is_polling_ = false; });
    }

    operations ready_; // for whoever is polling
};

// It runs operations from a queue of its own, as Asio's scheduler does in poll_one() and wait_one().
class portable_model final : public model_driver {
public:
    portable_model(client& c, bool takes_posts) : model_driver(c), takes_posts_(takes_posts) {}

private:
    bool has_news(bool) const noexcept override { return queued_posts_.load() > 0 || has_news_.load(); }

    bool take_post(task& t) override {
        if (!takes_posts_)
            return false;
        ++pending_;
        ++queued_posts_;
        change([&] {
            queue_.push_back(counted(task([this, posted = std::move(t)]() mutable { --queued_posts_, posted(); })));
            if (std::exchange(may_block_, false)) {
                has_news_.store(true);
                is_woken_ = true;
            }
        });
        return true;
    }

    // A worker that has chosen its sleep before the first I/O object is thrown out of it.
    bool wait(time_point deadline) noexcept override {
        std::unique_lock lock(mutex_);
        if (is_inside_scheduler || !has_io_objects_.load())
            block(lock, deadline, [this] { return !finished_.empty(); });
        return false;
    }

    void catch_up() noexcept override {
        if (has_io_objects() && !takes_posts_)
            run_next();
    }

    bool run_next() noexcept override { return run_first(std::unique_lock(mutex_)); }

    bool run_next_or(const std::function<void()>& sleep) noexcept override {
        std::unique_lock lock(mutex_);
        if (queue_.empty() && !is_polling_) {
            is_polling_ = may_block_ = true;
            lock.unlock();
            {
                const scoped_value inside(is_inside_scheduler, true);
                sleep();
            }
            has_news_.store(false);
            lock.lock();
            is_polling_ = may_block_ = false;
        } else if (queue_.empty()) {
            lock.unlock();
            model::yield();
            lock.lock();
        }
        return run_first(std::move(lock));
    }

    bool run_first(std::unique_lock<mutex> lock) noexcept {
        if (!is_polling_)
            queue_.splice(queue_.end(), finished_);
        if (queue_.empty())
            return false;
        closure first = release(queue_.front());
        queue_.pop_front();
        if (!queue_.empty() && std::exchange(may_block_, false)) {
            has_news_.store(true);
            is_woken_ = true;
            changed_.notify_all();
        }
        lock.unlock();
        client_.run_completion(first);
        return true;
    }

    static inline constinit thread_local bool is_inside_scheduler = false;

    const bool takes_posts_;
    atomic<bool> has_news_{false};
    atomic<int> queued_posts_{0};
    operations queue_;
    bool may_block_ = false; // a worker has the reactor, and has not been interrupted
};

} // namespace sluice::detail
