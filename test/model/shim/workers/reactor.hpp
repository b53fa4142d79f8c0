#pragma once

// Replaces src/workers/reactor.hpp with a stand-in for epoll, whose operations a check begins and finishes by hand.

#include "core/counter.hpp"
#include "workers/current_strand.hpp"

#include <sluice/detail/spin_lock.hpp>
#include <sluice/duration.hpp>
#include <sluice/task.hpp>

#include <boost/asio/execution_context.hpp>

#include <list>

namespace sluice::detail {

using operation_list = std::list<task>;

class reactor final {
public:
    class client {
    public:
        virtual void post_finished(operation_list& finished) noexcept = 0;
        virtual void post_quietly(operation_list& finished) noexcept = 0;

    protected:
        ~client() = default;
    };

    class thread_scope {
    public:
        explicit thread_scope(reactor&) noexcept {}

        operation_list& deferred() noexcept { return deferred_; }
        void defer(task&& t) { deferred_.push_back(std::move(t)); }
        void detach() noexcept {}

    private:
        operation_list deferred_;
    };

    reactor(boost::asio::execution_context&, client& c) : client_(c) { latest = this; }

    // For the checks. As in Asio, the pool hears of neither call.
    static inline reactor* latest = nullptr;
    void begin_operation() { ++pending_; }

    void finish_operation(task handler) {
        change([&] {
            finished_.emplace_back([handler = std::move(handler)]() mutable {
                handler();
                ++ended_here;
            });
        });
    }

    // An operation that is done as soon as it has begun. Of this one, the pool does hear.
    void finish_at_once(task handler) {
        operation_list finished;
        finished.push_back(std::move(handler));
        client_.post_quietly(finished);
        client_.post_finished(finished);
    }

    bool wait(time_point deadline) noexcept {
        model::expect(!std::exchange(has_sleeper_, true));
        std::unique_lock lock(mutex_);
        const auto ends = [this] { return is_woken_ || can_collect(); };
        if (deadline == never)
            changed_.wait(lock, ends);
        else
            changed_.wait_until(lock, deadline, ends);
        has_sleeper_ = is_woken_ = false;
        return collect();
    }

    bool poll() noexcept {
        const std::lock_guard lock(mutex_);
        return !has_sleeper_ && collect();
    }

    void release() noexcept {
        change([this] { is_held_ = false; });
    }

    void wake() noexcept {
        change([this] { is_woken_ = true; });
    }

    operation_list& ready() noexcept { return ready_; }

    void pop_into(operation_list& operations, closure& out) noexcept {
        out = std::exchange(closure_of(operations.front()), {});
        operations.pop_front();
    }

    bool has_queued_events() const noexcept { return false; }
    long pending() const noexcept { return pending_.load(); }
    bool has_pending() const noexcept { return pending() > 0; }
    void add_begun(thread_scope&) noexcept {}

    bool subtract_ended(thread_scope&) noexcept {
        const long ended = std::exchange(ended_here, 0);
        return ended > 0 && pending_.fetch_sub(ended) == ended;
    }

    void close() noexcept {}

private:
    static inline constinit thread_local long ended_here = 0;

    template <class F>
    void change(F f) {
        const std::lock_guard lock(mutex_);
        f();
        changed_.notify_all();
    }

    bool can_collect() const noexcept { return !is_held_ && !finished_.empty(); }

    bool collect() noexcept {
        if (!can_collect())
            return false;
        ready_.swap(finished_);
        return is_held_ = true;
    }

    atomic<long> pending_{0};
    bool has_sleeper_ = false;
    operation_list ready_; // for whoever has collected it
    client& client_;
    mutex mutex_; // guards the rest
    condition_variable changed_;
    operation_list finished_;
    bool is_held_ = false;
    bool is_woken_ = false;
};

} // namespace sluice::detail
