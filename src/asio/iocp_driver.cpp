// The driver for Windows, where a context's I/O goes through a completion port.

#include "asio/io_driver.hpp"

#ifdef BOOST_ASIO_HAS_IOCP

#include "asio/contexts.hpp"

#include <sluice/detail/sync.hpp>

namespace sluice::detail {
namespace {

// With the context's first I/O object, Asio starts a thread that takes finished operations from the port, as it does
// for its own pool. That thread posts their handlers to the pool as any other would. So the pool never sees an
// operation, and its poller only sleeps.
class iocp_driver final : public io_driver {
    bool has_pending() noexcept override { return false; }
    bool take_post(task&) override { return false; }
    void catch_up() noexcept override {}
    bool settle() noexcept override { return false; }
    void run_handler(closure&) noexcept override {}

    void serve(const std::function<void()>& loop) noexcept override { with_handler_cache(loop); }

    bool wait(time_point deadline) noexcept override {
        std::unique_lock lock(mutex_);
        if (!is_woken_)
            woken_.wait_until(lock, deadline);
        is_woken_ = false;
        return false;
    }

    void wake() noexcept override {
        std::unique_lock lock(mutex_);
        is_woken_ = true;
        lock.unlock();
        woken_.notify_one();
    }

    mutex mutex_; // guards `is_woken_`
    solo_condition woken_;
    bool is_woken_ = false;
};

} // namespace

const bool io_driver::is_tuned = false;

std::shared_ptr<io_driver> io_driver::install(boost::asio::execution_context&, client&, ordering) {
    return std::make_shared<iocp_driver>();
}

} // namespace sluice::detail

#endif
