#pragma once

#include "queue/consumer_signal.hpp"
#include "task/context.hpp"

#include <sluice/queue.hpp>

#include <boost/intrusive/list.hpp>

namespace sluice::detail {

// A pool's queue. It owns the closures in it, and must be empty of live ones when it is destroyed.
//
// A job leaves through its own state, not through the queue: whoever wins job::claim or job::cancel takes it, and
// gives back its capacity. A cancelled one may stay behind as a dead entry, which is skipped or swept.
//
// The door is for the pool's fast path. It is open only while a push is all that admission needs; closing it and then
// asking empty() is how a shutdown, or the last worker's exit, excludes a racing submitter.
class task_queue {
public:
    enum class result {
        queued, // the queue has taken the task; otherwise it is untouched
        full,
        closed,
        dead // it is a job that has been cancelled
    };
    enum class push_mode { if_open, always }; // staff ignore the door, and see all room that was made before the call

    virtual ~task_queue() = default;

    // Wakes a worker if need be. If it throws, the task is untouched.
    virtual result push(task& t, push_mode mode) = 0;
    // `linger` says that the producers are other threads, which it may pay to leave alone for a moment.
    virtual bool pop(closure& out, bool linger) noexcept = 0;
    virtual bool evict(closure& out) noexcept { return pop(out, false); }
    // `j` was claimed or cancelled while in this queue.
    virtual void withdraw(job& j) noexcept = 0;
    virtual void set_open(bool open) noexcept = 0;
    // Exact: it synchronises with the producers.
    virtual bool empty() noexcept = 0;

    // pop() and evict() may fail on a queue that is not empty, while a push or a cancel is half done. These wait it
    // out.
    bool pop_if_any(closure& out) noexcept {
        return insist([&] { return pop(out, false); });
    }
    bool evict_if_any(closure& out) noexcept {
        return insist([&] { return evict(out); });
    }

    // These two take no lock.
    virtual std::size_t size() const noexcept = 0;
    virtual std::uint64_t accepted() const noexcept = 0;
    // The stamp of the oldest task, if tasks are stamped.
    virtual std::optional<time_point> oldest() noexcept = 0;

private:
    template <class Take>
    bool insist(Take take) noexcept {
        for (unsigned round = 0; !take(); back_off(round++)) {
            if (empty())
                return false;
        }
        return true;
    }
};

// Dead entries are swept once there are this many, and more than live ones, so a sweep costs O(1) per cancel.
inline constexpr std::size_t sweep_floor = 256;

std::unique_ptr<task_queue> make_lockfree_queue(consumer_signal& consumers, job_host& host, std::size_t capacity);
std::unique_ptr<task_queue> make_ordered_queue(consumer_signal& consumers, job_host& host,
                                               std::unique_ptr<task_order> order);

struct queue_access {
    static const queue_settings& settings(const queue& q) noexcept { return q.settings_; }
};

// Lets go of a dead entry. Its job is in someone else's hands, so it must not be abandoned.
inline void discard_dead(job* j) noexcept {
    intrusive_ptr_release(j);
}

// With timings on, a task's time of submission travels in its spare word.
inline void stamp(task& t, time_point now) {
    if (!closure_of(t).ops->has_spare_word)
        t = task([inner = std::move(t)]() mutable { inner(); });
    std::memcpy(closure_of(t).storage + closure::spare_word, &now, sizeof now);
}

inline time_point stamp_of(const closure& c) noexcept {
    clock::rep ticks = 0;
    std::memcpy(&ticks, c.storage + closure::spare_word, sizeof ticks);
    return time_point(clock::duration(ticks));
}

} // namespace sluice::detail
