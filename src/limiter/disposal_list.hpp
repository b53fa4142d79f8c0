#pragma once

#include "core/call_guard.hpp"
#include "core/counter.hpp"

#include <sluice/detail/spin_lock.hpp>
#include <sluice/detail/task_handle.hpp>

#include <list>

namespace sluice::detail {

// The captures of expired and shed tasks. They may own sockets of a single-threaded loop, so the thread that drops a
// task leaves them here, for a batch or the limiter's destructor to destroy. The limiter's lock guards it.
class disposal_list {
public:
    using lock_type = std::unique_lock<spin_lock>;

    bool empty() const noexcept { return tasks_.empty(); }
    // They are for the first lane, unless that seems to be blocked.
    bool are_for(std::size_t lane) const noexcept { return tasks_.size() > (lane == 0 ? 0 : few / 2); }
    // If the executor is blocked, tasks would go on arriving, expiring and leaving their captures here without bound.
    bool are_too_many(std::size_t limit, std::size_t capacity) const noexcept {
        return tasks_.size() > few && excess(tasks_.size() - few, limit) > capacity;
    }
    // Whether a thread is dropping tasks, whose captures may be neither in the queue nor here yet.
    bool expects_more() const noexcept { return dropping_ > 0; }
    bool is_at_rest() const noexcept { return empty() && dropping_ == 0 && destroying_ == 0; }

    // Calls `drop` with the lock released.
    void expect(lock_type& lock, const std::function<void()>& drop) noexcept {
        const call_guard::pass in_progress(drops_);
        ++dropping_;
        lock.unlock();
        drop();
        lock.lock();
        --dropping_;
    }

    // Waits, with no lock held, for the drops that other threads have begun.
    void await_expected() noexcept { drops_.close(); }

    void add(std::list<task>& nodes) noexcept { tasks_.splice(tasks_.end(), nodes); }

    // Releases the lock meanwhile.
    void destroy_all(lock_type& lock) noexcept {
        if (empty())
            return;
        std::list<task> taken = std::exchange(tasks_, {});
        ++destroying_;
        lock.unlock();
        taken.clear();
        lock.lock();
        --destroying_;
    }

private:
    static constexpr std::size_t few = 32;

    std::list<task> tasks_;
    unsigned dropping_ = 0; // these two count threads
    unsigned destroying_ = 0;
    call_guard drops_;
};

} // namespace sluice::detail
