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
    queue_.push(t, task_queue::push_mode::if_open);
}

// On Asio's pool, a deferred function cannot start on another thread before the handler that deferred it has returned.
void pool_core::defer(task&& t) {
    const worker* const self = this_worker_binding.self;
    if (is_worker() && self->io && !self->orphaned && threads() > 1)
        self->io->defer(std::move(t));
    else
        post_in_order(std::move(t));
}

void pool_core::serve(pool_worker& w) noexcept {
    const pool_tasks::worker_scope running_tasks(tasks_);
    work(*this, w);
}

[[gnu::always_inline]] inline bool pool_core::take(pool_worker& w, closure& out) noexcept {
    if (!(local_ ? local_->take(w, w.own, out) : queue_.pop(out, !w.posted)))
        return false;
    // Since this worker last looked, a thread may have called stop() and then posted. That handler must not run.
    if (keeps(w)) [[likely]]
        return true;
    put_back(out);
    return false;
}

// Leaves a handler for the pool's destructor.
void pool_core::put_back(const closure& c) noexcept {
    task t = adopt(c);
    persist(name(), [&] {
        queue_.push(t, task_queue::push_mode::if_open);
        ++put_back_;
    });
}

[[gnu::always_inline]] inline void pool_core::run(pool_worker& w, closure& c) noexcept {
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
    closure c{};
    if (!queue_.pop(c, false) && !(local_ && local_->pop_any(c)))
        return false;
    c.ops->drop(c);
    return true;
}

} // namespace sluice::detail
