#pragma once

#include "asio/io_driver.hpp"

#include <boost/asio/detail/scheduler.hpp>
#include <boost/asio/detail/scheduler_thread_info.hpp>

#include <mutex>

namespace sluice::detail {

// What the two drivers share. Asio's I/O services hand finished operations to the `scheduler` of their context, which
// also calls the reactor. A driver installs that scheduler, as asio::thread_pool does. It then gives itself to the
// scheduler in place of the reactor, and so sees each call of that.
//
// A driver may outlive its scheduler, and does not touch it once it has been shut down.
class scheduler_driver : public io_driver, protected boost::asio::detail::scheduler_task {
public:
    // With `has_one_thread`, all that a handler queues waits until it has returned.
    static void install_scheduler(const std::shared_ptr<scheduler_driver>& driver,
                                  boost::asio::execution_context& context, bool has_one_thread);

protected:
    using scheduler = boost::asio::detail::scheduler;
    using operation = scheduler::operation;
    using operation_list = boost::asio::detail::op_queue<operation>;
    using thread_state = boost::asio::detail::scheduler_thread_info;
    using thread_stack =
        boost::asio::detail::call_stack<boost::asio::detail::thread_context, boost::asio::detail::thread_info_base>;

    explicit scheduler_driver(client& c) noexcept : client_(c) {}
    ~scheduler_driver() = default;

    // Null unless the calling thread counts as one of the scheduler's.
    thread_state* this_thread() noexcept { return static_cast<thread_state*>(thread_stack::contains(scheduler_)); }
    // Whether the program has set that option of the scheduler to zero, in order to spin instead of blocking.
    bool spins(const char* option) const;
    // A timeout in Asio's terms, where -1 is none.
    static long microseconds_until(time_point deadline) noexcept;

    virtual void on_installed() = 0;
    // The scheduler's mutex is held.
    virtual void on_first_io_object() noexcept {}
    virtual void before_shutdown() noexcept = 0;
    // `state_mutex_` is held.
    virtual bool scheduler_has_work() noexcept = 0;

    client& client_;
    scheduler* scheduler_ = nullptr;
    std::atomic<scheduler_task*> reactor_{nullptr}; // Asio makes it, and its descriptors, for the first I/O object
    std::mutex state_mutex_;
    std::atomic<bool> is_shut_down_{false}; // changes under that

private:
    class service;

    bool has_pending() noexcept final;
};

} // namespace sluice::detail
