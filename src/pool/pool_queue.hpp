#pragma once

#include "core/report.hpp"
#include "pool/local_queues.hpp"
#include "queue/fifo_queue.hpp"

#include <deque>
#include <optional>

namespace sluice::detail {

// Where a thread_pool's handlers wait: one FIFO, and with order::any each thread's own queue in front of that.
//
// Once it is closed, what it holds or is given is *set aside*. A task's future settles, and any other handler is kept
// until the pool is destroyed, as in Asio.
class pool_queue {
public:
    using own_queue = local_queues::local_queue;

    // `own_queues` is the number of threads that will have one.
    pool_queue(consumer_signal& consumers, std::size_t own_queues) : shared_(consumers) {
        if (own_queues > 0)
            local_.emplace(consumers, shared_, own_queues);
        shared_.set_open(true);
    }

    // Null if threads have none.
    own_queue* add_thread(const worker& w) { return local_ ? &local_->add(w) : nullptr; }

    // `own` is the calling thread's, or null.
    void push(task&& t, own_queue* own) {
        if (own && local_queues::try_push(*own, t))
            return;
        if (shared_.push(t, task_queue::push_mode::if_open) == task_queue::result::closed) [[unlikely]]
            set_aside_late(t);
    }

    BOOST_FORCEINLINE bool take(worker& w, own_queue* own, closure& out) noexcept {
        return local_ ? local_->take(w, own, out) : shared_.pop(out, !w.posted);
    }

    void spare_chain() noexcept { shared_.spare_chain(); }
    void mark_asleep(own_queue& own) noexcept { local_->mark_asleep(own); }
    bool has_backlog_in_order() const noexcept { return !local_ && shared_.size() > 0; }
    bool empty() noexcept { return shared_.empty() && (!local_ || local_->empty()); }
    // All that has ever been pushed.
    std::uint64_t posts() const noexcept {
        return shared_.accepted() + late_posts_.load() + (local_ ? local_->posts() : 0);
    }

    // It may be called again, for what has reached a thread's own queue since.
    void close() noexcept {
        shared_.set_open(false);
        for (closure c{}; shared_.pop_if_any(c) || (local_ && local_->pop_any(c));)
            set_aside(adopt(c));
    }

    void set_aside(task&& t) noexcept {
        if (job* j = job_in(t); j && j->outcome.has_future)
            return job_ptr(j)->lose_executor();
        persist("a thread_pool", [&] {
            const std::lock_guard lock(unrun_mutex_);
            if (keeps_unrun_)
                unrun_.push_back(std::move(t));
        });
    }

    // Destroys one handler, if any is left.
    bool discard_one() noexcept {
        close();
        task oldest; // destroyed after the lock is released
        const std::lock_guard lock(unrun_mutex_);
        if (unrun_.empty())
            return false;
        oldest = std::move(unrun_.front());
        unrun_.pop_front();
        return true;
    }

    // From now on, what is set aside is destroyed at once.
    void keep_nothing() noexcept {
        const std::lock_guard lock(unrun_mutex_);
        keeps_unrun_ = false;
    }

private:
    BOOST_NOINLINE void set_aside_late(task& t) noexcept {
        ++late_posts_;
        set_aside(std::move(t));
    }
    fifo_queue shared_;
    std::optional<local_queues> local_;
    std::atomic<std::uint64_t> late_posts_{0}; // those that found `shared_` closed
    mutex unrun_mutex_;                        // guards the rest
    std::deque<task> unrun_;
    bool keeps_unrun_ = true;
};

} // namespace sluice::detail
