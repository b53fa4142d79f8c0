#pragma once

#include "queue/fifo_queue.hpp"
#include "queue/steal_deque.hpp"
#include "workers/worker.hpp"

#include <vector>

namespace sluice::detail {

// The queues that order::any puts in front of a thread_pool's shared one. Each thread has a deque for what it posts,
// and for the batches that it fetches. What does not fit goes to the shared queue.
//
// A worker whose deque is long takes its newest task, so that a recursive computation goes depth first and stays in the
// cache. Three rules keep that from starving anything:
//  - one turn in sixteen is fair: it goes to the oldest task of the deque, or every other time of the shared queue;
//  - so is the turn after a task that posted just one, since that is how a task yields;
//  - an idle worker steals from any deque, and a busy one from that of a worker who has stopped making progress.
class local_queues {
public:
    // One thread's deque. The other fields are its owner's alone.
    struct local_queue {
        local_queue(consumer_signal& consumers, const worker& w, std::size_t number) noexcept
            : deque(consumers), owner(w), index(number), watched(number) {}

        steal_deque<512> deque;
        const worker& owner;
        const std::size_t index;
        alignas(cache_line) unsigned posts = 0; // to the deque, by the task that is running
        counter all_posts;                      // any thread may read this one
        unsigned turns = 0;
        bool shared_is_next = false;
        bool awake = true;
        std::size_t watched;               // the queue whose owner it is watching for progress
        std::uint64_t watched_started = 0; // how many tasks that owner had started at the last look
    };

    local_queues(consumer_signal& consumers, fifo_queue& shared, std::size_t threads);

    // Makes the queue of the next thread. All are made before any thread starts.
    local_queue& add(const worker& owner);

    // For the owner. It fails if the deque is full, or is one that no other thread would look at.
    static bool try_push(local_queue& own, task& t) noexcept {
        if (!own.awake || own.deque.room() == 0)
            return false;
        own.all_posts.add();
        ++own.posts;
        own.deque.push(t);
        return true;
    }
    std::uint64_t posts() const noexcept;

    // `own` is null for an attached thread.
    bool take(worker& w, local_queue* own, closure& out) noexcept;
    // The owner has found nothing, and may sleep. Nobody looks at its deque until it calls take() again.
    void mark_asleep(local_queue& own) noexcept;
    // Exact: it synchronises with the owners.
    bool empty() noexcept;
    // For a pool that has stopped.
    bool pop_any(closure& out) noexcept;

private:
    using end = decltype(local_queue::deque)::end;

    static constexpr std::size_t depth_first_from = 256; // a shorter deque is taken oldest first
    static constexpr unsigned fair_turn_every = 16;

    void mark_awake(local_queue& own) noexcept;
    bool take_without_deque(worker& w, closure& out) noexcept;
    bool take_from_elsewhere(worker& w, local_queue& own, closure& out) noexcept;
    bool take_from_stalled(local_queue& own, closure& out) noexcept;
    bool steal(worker& w, local_queue* own, closure& out) noexcept;
    template <class Fetch>
    static bool fetch_batch(local_queue* own, closure& out, Fetch fetch) noexcept;
    template <class Predicate>
    bool any_awake(std::size_t first, Predicate matches) noexcept;

    consumer_signal& consumers_;
    fifo_queue& shared_;
    std::vector<std::unique_ptr<local_queue>> queues_;
    // A bit for each queue that may hold something, so that a search costs little in a large and mostly idle pool.
    std::vector<atomic<std::uint64_t>> awake_;
};

BOOST_FORCEINLINE bool local_queues::take(worker& w, local_queue* own, closure& out) noexcept {
    if (!own) [[unlikely]]
        return take_without_deque(w, out);
    if (!own->awake) [[unlikely]]
        mark_awake(*own);
    const bool has_yielded = std::exchange(own->posts, 0) == 1;
    if (w.owes_a_turn) [[unlikely]] {
        w.owes_a_turn = false;
        if (take_from_stalled(*own, out))
            return true;
    }
    const bool is_fair = ++own->turns % fair_turn_every == 0 || has_yielded;
    if (is_fair && (own->shared_is_next = !own->shared_is_next) && shared_.pop(out, false))
        return true;
    const end from = is_fair || own->deque.size() < depth_first_from ? end::oldest : end::newest;
    return own->deque.pop(out, from) || take_from_elsewhere(w, *own, out);
}

} // namespace sluice::detail
