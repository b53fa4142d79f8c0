#include "task/pending_operations.hpp"

namespace sluice::detail {

bool pending_operations::add(async_job_base& operation) noexcept {
    const std::lock_guard lock(lock_);
    if (is_closed_)
        return false;
    operations_.push_back(operation);
    operation.is_listed_ = true;
    if (operation.timer_)
        await_timers_ = operation.timer_->await_timers;
    return true;
}

void pending_operations::remove(async_job_base& operation) noexcept {
    const std::lock_guard lock(lock_);
    operations_.erase(operations_.iterator_to(operation));
}

void pending_operations::abandon_all() noexcept {
    executor_guard.close(); // from here on, no operation is posted
    std::unique_lock lock(lock_);
    is_closed_ = true;
    while (!operations_.empty()) {
        async_job_base& operation = operations_.front();
        operations_.pop_front();
        operation.is_listed_ = false;
        lock.unlock();
        operation.abandon();
        lock.lock();
    }
    const auto await_timers = std::exchange(await_timers_, nullptr);
    lock.unlock();
    if (await_timers)
        await_timers();
    executor_guard.close(); // a thread that has been refused a pass may still be giving it back
}

} // namespace sluice::detail
