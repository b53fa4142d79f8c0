#pragma once

#include <sluice/detail/sync.hpp>
#include <sluice/error.hpp>

#include <boost/smart_ptr/intrusive_ptr.hpp>

#include <exception>

namespace sluice::detail {

// How a job has ended, and who has read that. The job writes it, under its lock, until the outcome is decided.
class SLUICE_DECL job_outcome {
public:
    job_outcome() noexcept;
    ~job_outcome();

    // Once decided: errc{} if the body returned or threw.
    errc error() const noexcept { return error_; }
    bool succeeded() const noexcept { return succeeded_; }
    // Once decided without a value: the exception to throw, which then counts as read. The second is for a reader that
    // will not ask again, and takes it away unless it is shared.
    std::exception_ptr exception() noexcept;
    std::exception_ptr take_exception() noexcept;
    void mark_read() noexcept { is_read_.store(true, std::memory_order_relaxed); }
    // Once decided with a value: these throw std::future_error if that has been moved out. After the second, it has.
    void require_value() const;
    void take_value();

    // Where an exception that nobody reads is reported; null is stderr. Whoever holds the task sets it, and others may
    // read it once the body has decided the outcome.
    failure_sink* failures() const noexcept { return failures_.get(); }
    // It keeps the sink that it has if only that one has a hook.
    void prefer_failures(failure_sink* sink) noexcept;

    // A job made only to carry options or a coroutine has no future: its exception is reported as a bare task's is.
    // Only whoever holds the task sets this.
    bool has_future = true;
    atomic<bool> is_shared{false};      // by the copies of a shared_future
    atomic<bool> is_handed_back{false}; // its task was given to the user, who may keep it for any length of time

private:
    friend class job;

    void report_unread(std::exception_ptr error, bool was_asked_to_stop) noexcept;

    errc error_{};
    bool succeeded_ = false;
    atomic<bool> is_read_{false};
    atomic<bool> is_value_taken_{false};
    std::exception_ptr exception_;
    boost::intrusive_ptr<failure_sink> failures_;
};

} // namespace sluice::detail
