#pragma once

// asio::cancel_after asks an operation's initiation for an executor, and puts a timer there. It needs the timer's
// handler and the operation's never to run at once, and neither to run before the initiation has returned.
//
// The timer cannot be on the pool, where it would not fire while the workers are stuck, and the handler's executor is
// not yet known. So it is on a thread of Sluice's own, which is held back until the operation has started.

#include <sluice/detail/posted_operation.hpp>

#include <boost/asio/any_io_executor.hpp>

#include <functional>
#include <memory>

namespace sluice::detail {

// What one operation knows of its timer.
class SLUICE_DECL operation_timer : public std::enable_shared_from_this<operation_timer> {
public:
    // A share in this that, unlike the initiation's, does not hold the timer back.
    std::shared_ptr<operation_timer> share() { return shared_from_this(); }
    // For a handler with no executor: returns a serial one on `fallback`, where the timer's handler runs too.
    virtual boost::asio::any_io_executor serialise(const boost::asio::any_io_executor& fallback) = 0;
    // For any other. One like use_future's runs the timer's handler inline, on the timer's thread. The operation's must
    // then be relayed to that thread.
    virtual void follow(const boost::asio::any_io_executor& executor) = 0;
    virtual bool relays() const noexcept = 0;
    virtual void relay(posted_operation::function f) = 0;

    // Lets the timer fire.
    virtual void release() noexcept = 0;

    // Calls `f` if the timer has not fired, and keeps it from doing so meanwhile.
    virtual void if_pending(const std::function<void()>& f) noexcept = 0;
    // Returns when every timer that has fired or been cancelled has handed its handler to its executor.
    void (*await_timers)() noexcept = nullptr;

protected:
    ~operation_timer() = default;
};

// The part of an initiation that gives out such an executor.
class SLUICE_DECL timed_initiation {
public:
    using executor_type = boost::asio::any_io_executor;
    executor_type get_executor() const;

protected:
    // Null unless get_executor() has been called. The timer is released when the last copy of this goes, at the latest.
    mutable std::shared_ptr<operation_timer> timer_;
};

} // namespace sluice::detail
