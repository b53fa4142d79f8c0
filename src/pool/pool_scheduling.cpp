// How a thread_pool's tasks find a worker.

#include "pool/pool_core.hpp"

namespace sluice::detail {

void pool_core::post(task&& t) {
    if (is_worker()) {
        auto& w = static_cast<pool_worker&>(*this_worker_binding.self);
        w.posted = true;
        // What the reactor has collected is for every worker, and an orphan's posts must be refused after close().
        if (w.own && !w.in_reactor && !w.orphaned && w.own->deque.room() > 0) {
            w.local_posts.add();
            ++w.own->posts;
            return w.own->deque.push(t);
        }
    }
    if (queue_.push(t, task_queue::push_mode::if_open) == task_queue::result::closed) [[unlikely]] {
        ++late_posts_;
        set_aside(std::move(t));
    }
}

// On Asio's pool, a deferred function cannot start on another thread before the handler that deferred it has returned.
void pool_core::defer(task&& t) {
    const worker* const self = this_worker_binding.self;
    if (!is_worker() || !self->io || self->orphaned || threads() <= 1)
        return post_in_order(std::move(t));
    if (job* j = job_in(t)) // stop() will not find it among Asio's operations
        dependents_->add(*j);
    self->io->defer(std::move(t));
}

void pool_core::serve(pool_worker& w) noexcept {
    const pool_tasks::worker_scope running_tasks(tasks_);
    work(*this, w);
    if (w.own) // it may have posted there since the stop
        set_queued_aside();
}

BOOST_FORCEINLINE bool pool_core::take(pool_worker& w, closure& out) noexcept {
    if (!(local_ ? local_->take(w, w.own, out) : queue_.pop(out, !w.posted)))
        return false;
    // Since this worker last looked, a thread may have called stop() and then posted. That handler must not run.
    if (keeps(w)) [[likely]]
        return true;
    set_aside(adopt(out));
    return false;
}

// Settles a task that has a future, and leaves any other handler for the pool's destructor.
void pool_core::set_aside(task&& t) noexcept {
    if (job* j = job_in(t); j && j->has_future())
        return job_ptr(j)->lose_executor();
    persist(name(), [&] {
        const std::lock_guard lock(unrun_mutex_);
        if (keeps_unrun_)
            unrun_.push_back(std::move(t));
    });
}

void pool_core::set_queued_aside() noexcept {
    for (closure c{}; queue_.pop_if_any(c) || (local_ && local_->pop_any(c));)
        set_aside(adopt(c));
}

BOOST_FORCEINLINE void pool_core::run(pool_worker& w, closure& c) noexcept {
    w.started.add();
    if (!tasks_.run(c))
        w.failed.add();
    w.completed.add();
}

std::optional<time_point> pool_core::plan_sleep(pool_worker& w, time_point) noexcept {
    if (w.own)
        local_->mark_asleep(*w.own);
    return never;
}

bool pool_core::has_work() noexcept {
    return !queue_.empty() || (local_ && !local_->empty());
}

bool pool_core::discard_one() noexcept {
    set_queued_aside();
    task oldest; // destroyed after the lock is released
    const std::lock_guard lock(unrun_mutex_);
    if (unrun_.empty())
        return false;
    oldest = std::move(unrun_.front());
    unrun_.pop_front();
    return true;
}

void pool_core::refuse_posts() noexcept {
    const std::lock_guard lock(unrun_mutex_);
    keeps_unrun_ = false;
}

} // namespace sluice::detail
