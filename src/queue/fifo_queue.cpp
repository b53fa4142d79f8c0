#include "queue/fifo_queue.hpp"

#include "queue/stand_back.hpp"

#include <boost/assert.hpp>

#include <algorithm>

namespace sluice::detail {

fifo_queue::fifo_queue(consumer_signal& consumers, job_host* host, std::size_t capacity, shape s)
    : consumers_(consumers), host_(host), shape_(s), capacity_(capacity), tail_{new_chunk(nullptr), 0}, head_(tail_) {}

fifo_queue::~fifo_queue() {
    for (closure left{}; pop(left, false);) // this also lets go of the dead
        left.ops->drop(left);
    free_chunks(head_.at);
}

fifo_queue::chunk* fifo_queue::new_chunk(chunk* previous) const {
    static_assert(sizeof(chunk) <= chunk_bytes);
    auto* c = ::new (allocate_block(chunk_bytes)) chunk;
    c->next = nullptr;
    c->previous = previous;
    c->end = static_cast<std::uint32_t>(shape_.chunk_slots);
    c->holes = 0;
    return c;
}

void fifo_queue::free_chunks(chunk* first) noexcept {
    while (first)
        free_block(std::exchange(first, first->next), chunk_bytes);
}

inline const closure* fifo_queue::slot_at(const chunk* c, std::size_t index) const noexcept {
    const std::size_t n = shape_.chunk_slots;
    return index < n ? &c->slots[index] : &c->next->slots[index - n];
}

void fifo_queue::link(closure& slot, chunk& c) noexcept {
    set_entry(*job_in(slot), &slot);
    ::new (static_cast<void*>(slot.storage + sizeof(void*))) chunk*(&c);
}

inline closure& fifo_queue::step(cursor& c) noexcept {
    if (c.index == c.at->end)
        c = {c.at->next, 0};
    return c.at->slots[c.index++];
}

// Most pushes are of a bare task, to a slot for which the last push_checked() has already settled every question.
task_queue::result fifo_queue::push(task& t, push_mode mode) {
    if (mode == push_mode::always || job_in(t) || !tail_lock_.try_lock())
        return push_slowly(t, mode);
    if (tail_.index >= unchecked_end_)
        return push_checked(t, mode);
    next_unchecked_slot() = release(t);
    accepted_.add();
    consumers_.unlock_and_notify(tail_lock_);
    return result::queued;
}

BOOST_NOINLINE task_queue::result fifo_queue::push_slowly(task& t, push_mode mode) {
    if (mode == push_mode::always) {
        // The caller may have just raised a flag that consumers read after they pop. If one has missed it, this makes
        // its pop visible here.
        const std::lock_guard meet_consumers(head_lock_);
    }
    tail_lock_.lock();
    return push_checked(t, mode);
}

BOOST_NOINLINE task_queue::result fifo_queue::push_checked(task& t, push_mode mode) {
    std::unique_lock lock(tail_lock_, std::adopt_lock);
    if (!open_ && mode == push_mode::if_open)
        return result::closed;
    if (accepted_.get() - released_seen_ >= capacity_) {
        released_seen_ = released_.get();
        if (accepted_.get() - released_seen_ >= capacity_)
            return result::full;
    }
    const std::size_t ahead = tail_.index + std::min(lookahead, shape_.chunk_slots);
    if (ahead >= shape_.chunk_slots && !tail_.at->next)
        tail_.at->next = new_chunk(tail_.at);
    prefetch_for_write(slot_at(tail_.at, ahead));
    job* const j = host_ ? job_in(t) : nullptr;
    if (j && !j->enter(*host_))
        return result::dead;
    closure& slot = step(tail_);
    slot = release(t);
    if (j)
        link(slot, *tail_.at);
    accepted_.add();
    plan_unchecked_pushes();
    consumers_.unlock_and_notify(lock);
    return result::queued;
}

// Pushes may go unchecked until the known room is used up, the chunk ends, or their prefetches reach the next chunk.
void fifo_queue::plan_unchecked_pushes() noexcept {
    const std::size_t turn = excess(shape_.chunk_slots, lookahead);
    const bool looks_into_next = tail_.index >= turn;
    unchecked_end_ = 0;
    if (!open_ || turn == 0 || (looks_into_next && !tail_.at->next))
        return;
    const auto room =
        static_cast<std::size_t>(std::min<std::uint64_t>(capacity_ - (accepted_.get() - released_seen_), most_slots));
    unchecked_end_ = std::min(tail_.index + room, looks_into_next ? shape_.chunk_slots : turn);
    prefetch_distance_ = reinterpret_cast<std::uintptr_t>(slot_at(tail_.at, tail_.index + lookahead)) -
                         reinterpret_cast<std::uintptr_t>(tail_.at->slots + tail_.index);
}

// A consumer on a producer's heels takes the tail's cache line from it after every push or two, and both crawl.
// Standing back lets the producer write some hundred entries undisturbed.
void fifo_queue::let_producer_lead(bool linger) noexcept {
    if (linger)
        stand_back();
    streaming_.store(false, std::memory_order_relaxed);
}

// A lone task is often the next link of a chain, whose worker is about to come for it. Taking it would only drag the
// chain from core to core.
void fifo_queue::spare_chain() noexcept {
    const auto is_short = [this] { return size() <= 1; };
    const std::uint64_t before = read_.get();
    if (accepted_.get() != before + 1)
        return;
    relax(16);
    if (read_.get() != before && is_short())
        leave_it_to_others(
            4, [this] { return read_.get(); }, is_short);
}

inline std::size_t fifo_queue::readable() noexcept {
    const std::uint64_t read = read_.get();
    std::uint64_t known = known_.get();
    if (read == known) {
        known_.set(known = accepted_.get());
        streaming_.store(known - read >= 2 && known - read < 512, std::memory_order_relaxed);
    }
    return known - read;
}

BOOST_FORCEINLINE const closure& fifo_queue::read_next() noexcept {
    chunk* const before = head_.at;
    const closure& c = step(head_);
    if (head_.at != before)
        free_block(before, chunk_bytes);
    read_.add();
    return c;
}

// Returns false for a hole or a dead entry.
BOOST_FORCEINLINE bool fifo_queue::take_next(closure& out, std::unique_lock<spin_lock>& lock) noexcept {
    out = read_next();
    if (!out.ops)
        return false;
    if (job* j = host_ ? job_in(out) : nullptr) {
        set_entry(*j, nullptr);
        if (!j->claim(*host_)) {
            lock.unlock();
            discard_dead(j);
            lock.lock();
            return false;
        }
    }
    released_.add();
    return true;
}

// Most pops are of a bare task, from the chunk that the last one came from.
bool fifo_queue::pop_one(closure& out) noexcept {
    if (!head_lock_.try_lock())
        return pop_slowly(out);
    const std::size_t index = head_.index;
    const closure* const slot = head_.at->slots + index;
    if (readable() == 0 || index == head_.at->end || !slot->ops || slot->ops->is_job)
        return pop_checked(out);
    out = *slot;
    head_.index = index + 1;
    read_.add();
    released_.add();
    head_lock_.unlock();
    return true;
}

BOOST_NOINLINE bool fifo_queue::pop_slowly(closure& out) noexcept {
    give_way([this] { return read_.get(); });
    head_lock_.lock();
    return pop_checked(out);
}

BOOST_NOINLINE bool fifo_queue::pop_checked(closure& out) noexcept {
    std::unique_lock lock(head_lock_, std::adopt_lock);
    while (readable() != 0) {
        if (take_next(out, lock))
            return true;
    }
    return false;
}

const closure* fifo_queue::first_entry() noexcept {
    for (; readable() != 0; read_next()) {
        cursor ahead = head_;
        if (const closure& c = step(ahead); c.ops)
            return &c;
    }
    return nullptr;
}

time_point fifo_queue::oldest() noexcept {
    const std::lock_guard lock(head_lock_);
    const closure* c = first_entry();
    return c ? stamp_of(*c) : never;
}

std::size_t fifo_queue::pop_batch(std::span<closure> out) noexcept {
    const std::lock_guard lock(head_lock_);
    const std::size_t n = std::min(out.size(), (readable() + 1) / 2);
    for (closure& c : out.first(n))
        c = read_next();
    released_.add(n);
    return n;
}

void fifo_queue::withdraw(job& j) noexcept {
    {
        const std::lock_guard head(head_lock_);
        const std::lock_guard tail(tail_lock_);
        released_.add();
        auto* const slot = entry_of<closure>(j);
        if (!slot) // a consumer has met it since the cancel
            return;
        set_entry(j, nullptr);
        chunk& c = **std::launder(reinterpret_cast<chunk**>(slot->storage + sizeof(void*)));
        slot->ops = nullptr;
        ++c.holes;
        // The chunk before may have got its holes while it was the tail's, when it could not be merged.
        chunk* const before = &c == head_.at ? nullptr : c.previous;
        if (&c != tail_.at)
            merge_if_sparse(*c.next);
        merge_if_sparse(c);
        if (before)
            merge_if_sparse(*before);
    }
    discard_dead(&j);
}

// Frees `c` if its entries fit into the chunk before it.
void fifo_queue::merge_if_sparse(chunk& c) noexcept {
    if (!is_interior(&c))
        return;
    chunk& into = *c.previous;
    std::size_t freed = c.holes;
    if (c.live() != 0) {
        if (!is_interior(&into) || into.live() + c.live() > shape_.chunk_slots)
            return;
        std::uint32_t end = 0;
        for (chunk* from : {&into, &c}) {
            for (const closure& entry : std::span(from->slots, from->end)) {
                if (!entry.ops)
                    continue;
                closure& slot = into.slots[end++] = entry;
                if (job_in(slot))
                    link(slot, into);
            }
        }
        into.end = end;
        freed += std::exchange(into.holes, 0);
    }
    into.next = c.next;
    c.next->previous = &into;
    free_block(&c, chunk_bytes);
    read_.add(freed);
    known_.set(accepted_.get());
    BOOST_ASSERT(read_.get() < known_.get()); // the tail's chunk has something in it
}

void fifo_queue::set_open(bool open) noexcept {
    const std::lock_guard lock(tail_lock_);
    open_ = open;
    unchecked_end_ = 0;
}

void fifo_queue::set_capacity(std::size_t capacity) noexcept {
    const std::lock_guard lock(tail_lock_);
    capacity_ = capacity;
    unchecked_end_ = 0;
}

bool fifo_queue::empty() noexcept {
    const std::lock_guard lock(tail_lock_);
    return size() == 0;
}

} // namespace sluice::detail
