#pragma once

#include "fixtures.hpp"

#include "queue/steal_deque.hpp"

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

// Asio's scheduler with at most one operation. As there, an interrupt hides the operation until the reset.
class mock_reactor {
public:
    void make_ready(task completion) {
        change([&] { ready_ = std::move(completion); });
    }

    void interrupt() {
        change([this] { interrupted_ = true; });
    }

    void reset() {
        change([this] { interrupted_ = false; });
    }

    // The completion, or an empty task.
    task take(bool block) {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return !block || interrupted_ || ready_; });
        return interrupted_ ? task() : std::move(ready_);
    }

private:
    template <class F>
    void change(F f) {
        const std::lock_guard lock(mutex_);
        f();
        changed_.notify_all();
    }

    mutex mutex_;
    condition_variable changed_;
    task ready_;
    bool interrupted_ = false;
};

// The real queues and parking lot under the loop of src/workers/engine.hpp, whose names it keeps. A lost wake-up leaves
// every thread blocked, which Relacy reports.
class small_pool final : private parking_lot::client {
public:
    // Without `steals`, the deque is left out: its lock would order what the queue's lock alone has to.
    explicit small_pool(bool steals = false) : steals_(steals) { tasks_.set_door(true); }

    template <class F>
    void post(F f) {
        task t(std::move(f));
        expect(tasks_.push(t, entrance::door) == push_result::queued);
    }

    // For the one worker that owns the deque.
    template <class F>
    void post_locally(F f) {
        task t(std::move(f));
        deque_.push(t);
    }

    void work_started() {
        if (work_.add() != work_count::added::more)
            lot_.attend_reactor();
    }

    // What a busy worker does now and then.
    void poll() {
        if (work_.any())
            queue_completion(false);
    }

    void stop() {
        stopped_.store(true, std::memory_order_relaxed); // the weakest order: the lot's ticket has to carry it
        lot_.wake_all();
    }

    void wait_idle() {
        const std::uint64_t before = lot_.check_quiet();
        std::unique_lock lock(idle_mutex_);
        quiet_.wait(lock, [&] { return lot_.quiet_count() != before; });
    }

    void close() {
        tasks_.set_door(false);
        lot_.await_visitors();
    }

    // An actor that serves until stop(). As in the pools, a worker is enrolled before its thread starts.
    std::function<void()> worker() {
        return [this, &seat = lot_.enrol()] {
            // Only a first sleep may time out, since later ones would make up for a lost wake-up.
            time_point deadline = model::choose(4) == 0 ? some_day : never;
            for (closure next{}; keeps() && (find(next) || search(seat, deadline, next));)
                run(next);
            lot_.resign(seat);
        };
    }

    mock_reactor reactor;

private:
    bool keeps() const { return !stopped_.load(std::memory_order_relaxed); }
    bool take(closure& out) { return tasks_.pop(out, false) || (steals_ && deque_.steal({&out, 1}) != 0); }

    bool search(parking_lot::seat& seat, time_point& deadline, closure& out) {
        lot_.begin_search();
        bool found = false;
        for (;;) {
            const std::uint64_t ticket = lot_.ticket();
            if (!keeps())
                break;
            found = find(out);
            if (found)
                break;
            if (!lot_.park(seat, ticket, std::exchange(deadline, never)))
                model::yield();
        }
        lot_.end_search();
        return found;
    }

    bool find(closure& out) {
        if (take(out))
            return true;
        task completion = work_.any() ? reactor.take(false) : task();
        if (!completion)
            return false;
        out = release(completion);
        expect(work_.try_remove());
        return true;
    }

    void queue_completion(bool block) {
        if (task completion = reactor.take(block)) {
            post(std::move(completion));
            expect(work_.try_remove());
        }
    }

    void wait_in_reactor() noexcept override {
        reactor_visits_.increment(); // a race if there are two pollers
        queue_completion(true);
        reactor_visits_.increment();
    }

    bool has_work() noexcept override { return !tasks_.empty() || (steals_ && !deque_.empty()); }
    void interrupt_reactor() noexcept override { reactor.interrupt(); }
    void reset_reactor() noexcept override { reactor.reset(); }

    bool on_quiet() noexcept override {
        const std::lock_guard lock(idle_mutex_);
        quiet_.notify_all();
        return false;
    }

    const bool steals_;
    work_count work_;
    parking_lot lot_{*this, work_};
    fifo_queue tasks_{lot_, nullptr, SIZE_MAX, tiny_shape};
    steal_deque<2> deque_{lot_};
    atomic<bool> stopped_{false};
    model::var reactor_visits_;
    mutex idle_mutex_;
    condition_variable quiet_;
};

} // namespace sluice::detail
