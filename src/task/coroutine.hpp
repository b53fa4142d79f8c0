#pragma once

#include "task/run.hpp"

#include <boost/asio/any_io_executor.hpp>

namespace sluice::detail {

// The observer of one coroutine task, which lasts until that has ended.
class coroutine_observer : public run_observer, public recycled {
public:
    virtual ~coroutine_observer() = default;

    // Where the coroutine goes on after a suspension. It need not be serial. Called once, before starting().
    virtual boost::asio::any_io_executor executor() = 0;
    // The task will end in a later turn of its executor than the one that launched it. No such turn has begun yet.
    virtual void outlasts_launch() noexcept {}
    // A thread is about to run a stretch of the coroutine, or has done so. These nest.
    virtual void resuming(job&) noexcept {}
    virtual void suspending() noexcept {}
};

// For a job that nobody counts, and which so needs nothing but an executor in case it is a coroutine.
class observer_on_executor final : public run_observer {
public:
    explicit observer_on_executor(const boost::asio::any_io_executor& executor) noexcept : executor_(executor) {}

    void ended(run_result) noexcept override {}
    std::unique_ptr<coroutine_observer> for_coroutine() override;

private:
    const boost::asio::any_io_executor& executor_;
};

// Runs such a job here. If it is a coroutine, it goes on on `executor`.
void run_on(job& j, const boost::asio::any_io_executor& executor) noexcept;

// Runs a coroutine job that has been started, up to its first suspension. Returns an exception, with the observer
// untold, if there was no memory for it.
std::exception_ptr launch_coroutine(job& j, const task_context* context, run_observer& observer) noexcept;

} // namespace sluice::detail
