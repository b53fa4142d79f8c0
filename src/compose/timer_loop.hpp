#pragma once

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>

#include <condition_variable>
#include <mutex>

namespace sluice::detail {

// The loop of cancel_after's timers. One thread at a time, the leader, takes its handlers. The last part of a handler
// may be the user's code, which may block, so the leader steps aside before that.
class timer_loop {
public:
    // It starts on first use and is never destroyed, as timers may be pending at exit.
    static timer_loop& get();

    boost::asio::io_context& context() noexcept { return io_; }
    static bool is_leader() noexcept { return leads_here; }
    // Does nothing on any other thread, or if no thread can start to take over.
    void step_aside() noexcept;

private:
    void add_thread();
    void serve() noexcept;

    static inline constinit thread_local bool leads_here = false;

    boost::asio::io_context io_{BOOST_ASIO_CONCURRENCY_HINT_SAFE};
    const boost::asio::executor_work_guard<boost::asio::io_context::executor_type> work_{io_.get_executor()};
    std::mutex mutex_; // guards the rest
    std::condition_variable vacant_;
    bool has_leader_ = false;
    bool has_spare_ = false; // a thread waits to lead, or is starting
};

} // namespace sluice::detail
