#include "asio/scheduler_driver.hpp"

#ifndef BOOST_ASIO_HAS_IOCP

#include <boost/asio/detail/concurrency_hint.hpp>
#if BOOST_VERSION >= 108700
#include <boost/asio/config.hpp>
#endif
#ifdef BOOST_ASIO_HAS_IO_URING_AS_DEFAULT
#include <boost/asio/detail/io_uring_service.hpp>
#else
#include <boost/asio/detail/reactor.hpp>
#endif

#include <algorithm>

namespace sluice::detail {

namespace asio = boost::asio;

class scheduler_driver::service final : public scheduler {
public:
    template <class... Settings>
    service(asio::execution_context& context, std::shared_ptr<scheduler_driver> driver, Settings... settings)
        : scheduler(context, settings..., false, make_reactor), driver_(std::move(driver)) {
        driver_->scheduler_ = this;
        work_started(); // or the scheduler would stop whenever no operation is pending
    }

    // A handler that destroys its own pool returns into the scheduler's code. That leaves the scheduler alone if the
    // handler has queued nothing, and has begun as many operations as it has ended.
    ~service() override {
        shutdown();
        if (thread_state* const caller = driver_->this_thread())
            caller->private_outstanding_work = 1;
    }

private:
    static scheduler_task* make_reactor(asio::execution_context& context) {
        scheduler_driver& driver = *dynamic_cast<service&>(asio::use_service<scheduler>(context)).driver_;
#ifdef BOOST_ASIO_HAS_IO_URING_AS_DEFAULT
        driver.reactor_.store(&asio::use_service<asio::detail::io_uring_service>(context));
#else
        driver.reactor_.store(&asio::use_service<asio::detail::reactor>(context));
#endif
        driver.has_io_objects_.store(true);
        driver.on_first_io_object();
        return &driver;
    }

    // A handler that destroys its own pool may have queued operations. They must go too, while their services exist.
    void shutdown() override {
        std::unique_lock lock(driver_->state_mutex_);
        const bool is_first = !driver_->is_shut_down_.exchange(true);
        lock.unlock();
        if (is_first)
            driver_->before_shutdown();
        thread_state* const caller = driver_->this_thread();
        do {
            if (caller)
                abandon_operations(caller->private_op_queue);
            scheduler::shutdown();
        } while (caller && !caller->private_op_queue.empty());
    }

    const std::shared_ptr<scheduler_driver> driver_;
};

void scheduler_driver::install_scheduler(const std::shared_ptr<scheduler_driver>& driver,
                                         asio::execution_context& context, bool has_one_thread) {
#if BOOST_VERSION >= 108700
    if (has_one_thread && !asio::has_service<asio::config_service>(context)) // as in Asio, the program's comes first
        asio::config_from_concurrency_hint(1).make(context);
    asio::make_service<service>(context, driver);
#else // the hint is not the default one, which a program may have defined as unsafe for an io_context of its own
    asio::make_service<service>(context, driver, has_one_thread ? 1 : BOOST_ASIO_CONCURRENCY_HINT_SAFE);
#endif
    driver->on_installed();
}

bool scheduler_driver::spins([[maybe_unused]] const char* option) const {
#if BOOST_VERSION >= 108700
    return asio::config(scheduler_->context()).get("scheduler", option, -1L) == 0;
#else
    return false;
#endif
}

// A distant deadline is cut short, so that epoll's int can hold it.
long scheduler_driver::microseconds_until(time_point deadline) noexcept {
    if (deadline == never)
        return -1;
    const time_point now = clock::now();
    const auto left = std::clamp(deadline, now, now + std::chrono::minutes(30)) - now;
    return static_cast<long>(std::chrono::ceil<std::chrono::microseconds>(left).count());
}

bool scheduler_driver::has_pending() noexcept {
    const std::lock_guard lock(state_mutex_);
    return !is_shut_down_.load() && scheduler_has_work();
}

} // namespace sluice::detail

#endif
