#pragma once

#include <sluice/detail/job.hpp>

#include <boost/asio/any_io_executor.hpp>
#include <boost/intrusive/list.hpp>

#include <condition_variable>
#include <mutex>

namespace sluice::detail {

// The handlers of a service's async_submit and async_post that have no executor. They run on system_executor, which
// nobody joins, so the service's join() and destructor wait for them here.
class awaited_handlers : public std::enable_shared_from_this<awaited_handlers> {
public:
    // A system_executor for one handler, which is awaited for as long as a copy of this exists or runs something.
    boost::asio::any_io_executor make_executor();
    // If `erased` is one of those: its handler is called when `task` has finished.
    static void set_task(const boost::asio::any_io_executor& erased, job& task) noexcept;

    // It does not wait for a handler whose task is the caller, or has been handed back and has yet to settle. Nor for
    // one that is waiting for the service itself. On a thread of system_executor it runs those that have not begun,
    // since every other thread there may be waiting too.
    void wait(const std::stop_token& stop);
    // Changes whenever a handler has returned.
    std::uint64_t progress() const;

    // The handler that the calling thread is in, if any, is about to wait for the service.
    void excuse_caller() noexcept;
    void on_handed_back() noexcept;

private:
    class call;
    class ticket;
    class executor;

    std::shared_ptr<call> take_call_for_this_thread(); // it needs the lock, and may return null

    mutable std::mutex mutex_; // guards the rest, and the tickets
    std::condition_variable_any changed_;
    boost::intrusive::list<boost::intrusive::list_base_hook<>> tickets_;
    std::uint64_t returned_ = 0;
};

} // namespace sluice::detail
