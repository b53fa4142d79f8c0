#pragma once

#include "core/recycler.hpp"
#include "queue/task_queue.hpp"
#include "task/task_slot.hpp"

#include <span>

namespace sluice::detail {

// A FIFO of closures stored side by side in a list of chunks, with a lock for each end. Each end remembers how far the
// other had got, and reads the other's cache line again only when that runs out.
//
// A job that is withdrawn leaves a hole. Neighbouring chunks are merged once their entries fit into one, so memory
// follows the backlog, and no call moves more than a few chunks' entries.
class fifo_queue final : public task_queue, private job_container {
    static constexpr std::size_t most_slots = (chunk_bytes - 3 * sizeof(void*)) / sizeof(closure);
    // A producer asks this far ahead for the slots that it will write, which a consumer has touched last.
    static constexpr std::size_t lookahead = 48;

public:
    struct shape {
        std::size_t chunk_slots = most_slots;
    };

    // Without a `host`, jobs stay loose, like any other closure. The queue starts closed.
    fifo_queue(consumer_signal& consumers, job_host* host, std::size_t capacity, shape s);
    explicit fifo_queue(consumer_signal& consumers, job_host* host = nullptr, std::size_t capacity = SIZE_MAX)
        : fifo_queue(consumers, host, capacity, shape()) {}
    ~fifo_queue() override;

    result push(task& t, push_mode mode) override;
    bool pop(closure& out, bool linger) noexcept override { return may_have_more(linger) && pop_one(out); }
    // A look without a lock. An I/O-bound worker takes one at every queue for each handler.
    bool may_have_more(bool linger) noexcept {
        if (read_.get() != known_.get())
            return true;
        if (streaming_.load(std::memory_order_relaxed))
            let_producer_lead(linger);
        return accepted_.get() != read_.get();
    }
    // For an idle consumer, while another is busy. It may wait a moment, to see whether that one takes what is here.
    void spare_chain() noexcept;
    // Takes the older half of what there is, as far as it fits. For a queue with no host.
    std::size_t pop_batch(std::span<closure> out) noexcept;
    void withdraw(job& j) noexcept override;
    void set_open(bool open) noexcept override;
    void set_capacity(std::size_t capacity) noexcept override;
    bool empty() noexcept override;
    std::uint64_t released() const noexcept override { return released_.get(); }
    std::uint64_t accepted() const noexcept override { return accepted_.get(); }
    time_point oldest() noexcept override;

private:
    struct chunk {
        std::size_t live() const noexcept { return end - holes; }

        chunk* next;
        chunk* previous;     // not valid in the head's chunk
        std::uint32_t end;   // the slots in use, which a merge lowers
        std::uint32_t holes; // those of them whose job was withdrawn; their `ops` are null
        closure slots[most_slots];
    };

    // A position. It moves into the next chunk only when there is something to read or write there.
    struct cursor {
        chunk* at;
        std::size_t index;
    };

    chunk* new_chunk(chunk* previous) const;
    static void free_chunks(chunk* first) noexcept;
    const closure* slot_at(const chunk* c, std::size_t index) const noexcept; // it may lie in the next chunk
    static closure& step(cursor& c) noexcept;
    // Notes in a job where its slot is, and in that slot which chunk it is part of.
    static void link(closure& slot, chunk& c) noexcept;

    closure& next_unchecked_slot() noexcept {
        closure* const slot = &tail_.at->slots[tail_.index++];
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the other slot may be in the next chunk
        prefetch_for_write(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(slot) + prefetch_distance_));
        return *slot;
    }
    void let_producer_lead(bool linger) noexcept;
    bool pop_one(closure& out) noexcept;
    result push_slowly(task& t, push_mode mode);
    bool pop_slowly(closure& out) noexcept;
    // These are called with the lock of their end held, and release it.
    result push_checked(task& t, push_mode mode);
    bool pop_checked(closure& out) noexcept;
    void plan_unchecked_pushes() noexcept; // it needs `tail_lock_`
    // These need `head_lock_`.
    std::size_t readable() noexcept;
    const closure& read_next() noexcept;
    bool take_next(closure& out, std::unique_lock<spin_lock>& lock) noexcept;
    const closure* first_entry() noexcept;
    // These need both locks.
    bool is_interior(const chunk* c) const noexcept { return c != head_.at && c != tail_.at; }
    void merge_if_sparse(chunk& c) noexcept;

    consumer_signal& consumers_;
    job_host* const host_;
    const shape shape_;

    alignas(2 * cache_line) spin_lock tail_lock_; // guards this group, on two lines, as CPUs fetch them in pairs
    bool open_ = false;
    std::size_t capacity_;
    cursor tail_{};
    std::size_t unchecked_end_ = 0;        // up to this index of the tail's chunk, the queue is open and has room
    std::uintptr_t prefetch_distance_ = 0; // from those slots to the ones `lookahead` further on
    counter accepted_;
    std::uint64_t released_seen_ = 0;

    alignas(2 * cache_line) spin_lock head_lock_; // guards this group
    atomic<bool> streaming_{false};               // the last look found a few entries: a producer is just ahead
    cursor head_{};
    counter read_;     // entries gone from the storage, live or dead
    counter known_;    // `accepted_` when last seen
    counter released_; // entries that have given back their capacity
};

} // namespace sluice::detail
