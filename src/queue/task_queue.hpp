#pragma once

#include "queue/consumer_signal.hpp"
#include "queue/stamp.hpp"

#include <sluice/queue.hpp>

namespace sluice::detail {

// A pool's queue. It owns the closures in it, and must be empty of live ones when it is destroyed.
//
// A job leaves through its own state: whoever wins job::claim or job::cancel has taken it, and then calls withdraw().
// Until then its entry is dead, and a consumer that meets it skips it.
//
// The queue is open only while a push is all that admission needs. Closing it and then asking empty() is how a
// shutdown, or the last worker's exit, excludes a submitter that takes no other lock.
class task_queue {
public:
    enum class result {
        queued, // the queue has taken the task; otherwise it is untouched
        full,
        closed,
        dead // it is a job that has been cancelled
    };
    enum class push_mode {
        if_open,
        always // also sees all the room that consumers made before the call
    };

    virtual ~task_queue() = default;

    // Wakes a worker if need be. If it throws, the task is untouched.
    virtual result push(task& t, push_mode mode) = 0;
    // `linger` says that the producers are other threads, which it may pay to leave alone for a moment.
    virtual bool pop(closure& out, bool linger) noexcept = 0;
    virtual bool evict(closure& out) noexcept { return pop(out, false); }
    // `j` was claimed or cancelled while in this queue.
    virtual void withdraw(job& j) noexcept = 0;
    virtual void set_open(bool open) noexcept = 0;
    virtual void set_capacity(std::size_t capacity) noexcept = 0;
    // Exact: it synchronises with the producers.
    virtual bool empty() noexcept = 0;

    // pop() and evict() may fail on a queue that is not empty, while a push or a cancel is half done. These wait for
    // that to finish.
    bool pop_if_any(closure& out) noexcept {
        return retry_until_empty([&] { return pop(out, false); });
    }
    bool evict_if_any(closure& out) noexcept {
        return retry_until_empty([&] { return evict(out); });
    }

    // These take no lock. The first two count the tasks that have ever entered, and left.
    virtual std::uint64_t accepted() const noexcept = 0;
    virtual std::uint64_t released() const noexcept = 0;
    // The first may count a push that then fails. This is for the statistics, and never falls.
    virtual std::uint64_t surely_accepted() const noexcept { return accepted(); }
    std::size_t size() const noexcept {
        const std::uint64_t entered = accepted(); // first, so that a reader never sees more than the capacity
        return excess(entered, released());
    }
    // The stamp of the oldest task, if tasks are stamped; `never` if there is none.
    virtual time_point oldest() noexcept = 0;

private:
    template <class Take>
    bool retry_until_empty(Take take) noexcept {
        for (unsigned round = 0; !take(); back_off(round++)) {
            if (empty())
                return false;
        }
        return true;
    }
};

// The capacity that `value` gives a queue. Throws std::invalid_argument if it is below 1.
std::size_t checked_capacity(count value);

// A hand-off is given an unbounded FIFO: its limit is the number of free workers.
std::unique_ptr<task_queue> make_queue(const queue_settings& settings, consumer_signal& consumers, job_host& host);
std::unique_ptr<task_queue> make_lockfree_queue(consumer_signal& consumers, job_host& host, std::size_t capacity);
std::unique_ptr<task_queue> make_priority_queue(consumer_signal& consumers, job_host& host, std::size_t capacity);
std::unique_ptr<task_queue> make_ordered_queue(consumer_signal& consumers, job_host& host, std::size_t capacity,
                                               std::unique_ptr<task_order> order);

// Lets go of a dead entry. Its job is in someone else's hands, so it must not be abandoned.
inline void discard_dead(job* j) noexcept {
    intrusive_ptr_release(j);
}

} // namespace sluice::detail
