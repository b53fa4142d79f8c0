#pragma once

// Instruments for coroutine tasks, and for calls that take any executor.

#include "support/support.hpp"

#include <sluice/promise.hpp>
#include <sluice/thread_pool.hpp>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_future.hpp>

namespace test {

// One type for most coroutine tasks, so that the templates which take them are instantiated once.
template <class T = void>
using coroutine = std::function<asio::awaitable<T>()>;

// Suspends on a timer of the coroutine's own executor. By default only a cancellation ends it.
inline asio::awaitable<void> suspend_for(std::chrono::nanoseconds d = 24h) {
    asio::steady_timer timer(co_await asio::this_coro::executor, d);
    co_await timer.async_wait(asio::use_awaitable);
}

// Suspends, and is resumed by a handler of the coroutine's own executor.
inline asio::awaitable<void> yield_once() {
    co_await asio::post(co_await asio::this_coro::executor, asio::use_awaitable);
}

// A token that gives a std::future of the errc in an operation's exception, or of `other_exception`. With plain
// use_future two threads share the exception, through a count that ThreadSanitizer cannot see.
inline const error_code other_exception = make_error_code(boost::system::errc::io_error);

struct read_errc {
    error_code operator()(const std::exception_ptr& error, int = 0) const {
        try {
            return code_of(error);
        } catch (const boom&) {
            return other_exception;
        }
    }
};

inline auto future_errc() {
    return asio::use_future(read_errc());
}

// A blocker for coroutines: its tasks stay suspended until release(), its end or, unless they are stubborn, a
// cancellation.
class suspender {
public:
    suspender() = default;
    suspender(const suspender&) = delete;
    ~suspender() { release(); }

    coroutine<> task(bool stubborn = false) const {
        return [s = state_, stubborn]() -> asio::awaitable<void> {
            if (stubborn)
                co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation());
            ++s->started;
            co_await s->released.async_wait();
            ++s->finished;
        };
    }

    void await_started(int n = 1) const {
        await([&] { return started() >= n; });
    }

    int started() const { return state_->started; }
    int finished() const { return state_->finished; }
    // Whether every task that it made has been destroyed.
    bool has_no_tasks() const { return state_.use_count() == 1; }
    void release() const { state_->release.set_value(); }

private:
    struct state {
        sluice::promise<void> release;
        sluice::future<void> released = release.get_future();
        std::atomic<int> started{0};
        std::atomic<int> finished{0};
    };
    std::shared_ptr<state> state_ = std::make_shared<state>();
};

// Calls `check` with an executor of each kind, which other threads are running.
inline void on_each_executor(const std::function<void(const asio::any_io_executor&)>& check) {
    sluice::executor_service service({.core_threads = 2});
    sluice::thread_pool pool(2);
    asio::io_context io;
    std::jthread runner;
    const auto work = asio::make_work_guard(io);
    runner = std::jthread([&] { io.run(); });
    const std::pair<const char*, asio::any_io_executor> all[] = {
        {"service", service.io_executor()},   {"service's strand", asio::make_strand(service)},
        {"thread_pool", pool.get_executor()}, {"thread_pool's strand", asio::make_strand(pool)},
        {"io_context", io.get_executor()},    {"io_context's strand", asio::make_strand(io)}};
    for (const auto& entry : all) {
        BOOST_TEST_INFO_SCOPE(entry.first);
        check(entry.second);
    }
}

} // namespace test
