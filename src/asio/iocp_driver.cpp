// The driver for Windows, where a context's I/O goes through a completion port.

#include "asio/io_driver.hpp"

#ifdef BOOST_ASIO_HAS_IOCP

#include "asio/contexts.hpp"
#include "core/call_guard.hpp"
#include "core/scope.hpp"

#include <sluice/detail/sync.hpp>

#include <boost/asio/detail/win_iocp_io_context.hpp>

namespace sluice::detail {
namespace {

namespace asio = boost::asio;

// With the context's first I/O object, Asio starts a thread that takes finished operations from the port, as it does
// for its own pool. That thread posts their handlers to the pool. So no worker sees an operation, and the poller only
// sleeps.
class iocp_driver final : public io_driver {
public:
    iocp_driver(asio::execution_context& context, client& c) noexcept : context_(context), client_(c) {
        has_io_objects_.store(true); // nothing says when the first is made
    }

private:
    using port = asio::detail::win_iocp_io_context;

    // An operation keeps what its handler could only copy, such as a const shared_ptr, until after it has posted that.
    // If a worker were done first, Asio's thread might destroy the pool, and wait for itself. So the handler goes once
    // more through the port, and is queued when the operation has gone.
    struct relay final : asio::detail::win_iocp_operation {
        relay(client& c, task&& t) noexcept : win_iocp_operation(run_or_drop), pool(c), handler(std::move(t)) {
            pool.add_work();
        }
        ~relay() { pool.remove_work(); }

        static void run_or_drop(void* is_run, win_iocp_operation* base, const boost::system::error_code&, std::size_t) {
            const std::unique_ptr<relay> self(static_cast<relay*>(base));
            if (is_run)
                self->pool.queue_completion(std::move(self->handler));
        }

        client& pool;
        task handler;
    };

    bool take_post(task& t) override {
        if (!is_on_asios_thread())
            return false;
        port_.load()->post_immediate_completion(new relay(client_, std::move(t)), false);
        return true;
    }

    // Looking the port up takes a lock, so it is done only on a thread that runs some context of Asio's.
    bool is_on_asios_thread() noexcept override {
        if (is_worker || !asio::detail::thread_context::top_of_thread_call_stack())
            return false;
        const call_guard::pass has_context(context_guard_);
        if (has_context && !port_.load() && asio::has_service<port>(context_))
            port_.store(&asio::use_service<port>(context_));
        return has_context && port_.load() && port_.load()->can_dispatch();
    }

    void close() noexcept override { context_guard_.close(); }

    bool has_pending() noexcept override { return false; }
    void catch_up() noexcept override {}
    bool settle() noexcept override { return false; }
    void run_handler(closure&) noexcept override {}

    void serve(const std::function<void()>& loop) noexcept override {
        const scoped_value working(is_worker, true);
        with_handler_cache(loop);
    }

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

    static inline constinit thread_local bool is_worker = false; // of any pool

    asio::execution_context& context_;
    client& client_;
    call_guard context_guard_;
    std::atomic<port*> port_{nullptr};
    mutex mutex_; // guards `is_woken_`
    solo_condition woken_;
    bool is_woken_ = false;
};

} // namespace

const bool io_driver::is_portable = false;

std::shared_ptr<io_driver> io_driver::install(asio::execution_context& context, client& c, ordering) {
    return std::make_shared<iocp_driver>(context, c);
}

} // namespace sluice::detail

#endif
