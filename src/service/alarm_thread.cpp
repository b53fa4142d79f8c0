#include "service/alarm_thread.hpp"

#include "core/thread.hpp"

namespace sluice::detail {

void alarm_thread::set(job& j, time_point due, action act) {
    auto fresh = std::make_unique<alarm>(shared_from_this(), j, due, std::move(act));
    {
        const std::lock_guard lock(mutex_);
        if (!thread_.joinable() && !stopped_) {
            thread_ = start_helper_thread(name_, [self = shared_from_this()] { self->run(); });
        }
        alarms_.insert(alarms_.end(), *fresh);
        if (due < waking_at_)
            changed_.notify_one();
    }
    j.attach(*fresh.release());
}

// The thread is not told: it wakes once for nothing, rather than once for every task that ends in time.
void alarm_thread::alarm::wake() noexcept {
    {
        const std::lock_guard lock(owner->mutex_);
        if (is_linked())
            owner->alarms_.erase(owner->alarms_.iterator_to(*this));
    }
    delete this;
}

void alarm_thread::run() noexcept {
    std::unique_lock lock(mutex_);
    while (!stopped_) {
        const time_point next = alarms_.empty() ? never : alarms_.begin()->due;
        if (next > clock::now()) {
            waking_at_ = next;
            changed_.wait_until(lock, waitable(next));
            waking_at_ = time_point::min();
            continue;
        }
        {
            // The job is alive: it has yet to wake this alarm, which would take the lock.
            const job_ptr target(&alarms_.begin()->target);
            const action act = std::move(alarms_.begin()->act);
            alarms_.erase(alarms_.begin());
            lock.unlock();
            act(*target);
        }
        lock.lock();
    }
}

void alarm_thread::stop() noexcept {
    std::unique_lock lock(mutex_);
    stopped_ = true;
    changed_.notify_one();
    os_thread thread = std::move(thread_);
    lock.unlock();
    thread.join();
}

} // namespace sluice::detail
