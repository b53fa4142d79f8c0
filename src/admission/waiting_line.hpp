#pragma once

#include "admission/task_store.hpp"

#include <boost/intrusive/list.hpp>

namespace sluice::detail {

// Submitters that wait for room, first come first served: those of async_post and of reject::block_for. One that waits
// only because its key has no room holds up none of another key.
class waiting_line {
public:
    enum class waits : unsigned char { blocking, asynchronously };

    explicit waiting_line(service_parts& service) noexcept : service_(service) {}

    bool empty() const noexcept { return !has_waiters_.load(); }
    // What to tell a new task that must not overtake those who wait; nothing if it may go ahead.
    std::optional<verdict> holds_back(task& t) noexcept;

    // Returns a job that ends when `t` has been admitted or given up. `first_try` is called once the memory for that
    // job has been found, and says whether the task needs to wait.
    job_ptr join(task& t, const std::function<verdict()>& first_try, waits how);
    // Makes the waiter `j`, which join() returned, give up, unless it has been admitted.
    void leave(job& j, errc why) noexcept;
    // Offers the waiters' tasks again. To be called whenever the store's answer may have changed.
    void serve() noexcept {
        if (!empty()) [[unlikely]]
            serve(std::unique_lock(mutex_));
    }

private:
    using lock_type = std::unique_lock<mutex>;
    struct waiter;

    void serve(lock_type lock) noexcept;
    void dismiss(lock_type& lock, waiter& w, verdict v, errc why) noexcept;
    void conclude(waiter& w, verdict v, errc why) noexcept;

    service_parts& service_;
    atomic<bool> has_waiters_{false}; // changes only under `mutex_`

    mutex mutex_; // guards the rest, and the waiters' fields
    boost::intrusive::list<boost::intrusive::list_base_hook<>> waiters_;
    std::size_t async_waiters_ = 0;
    const waiter* being_offered_ = nullptr; // by a thread that has released the lock to do so
    bool serve_again_ = false;
};

} // namespace sluice::detail
