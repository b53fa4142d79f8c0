#include "queue/fifo_queue.hpp"

#include "core/prefetch.hpp"

#include <algorithm>

namespace sluice::detail {
namespace {

// Slots that the other end has touched are asked for this far ahead.
constexpr std::size_t lookahead = 48;

} // namespace

fifo_queue::fifo_queue(consumer_signal& consumers, job_host* host, std::size_t capacity, shape s)
    : consumers_(consumers), host_(host), capacity_(capacity), shape_(s), tail_{new_chunk(), 0}, head_(tail_) {}

fifo_queue::~fifo_queue() {
    for (closure left{}; pop(left, false);) // this also lets go of the dead
        left.ops->drop(left);
    free_chunks(head_.at);
}

fifo_queue::chunk* fifo_queue::new_chunk() {
    static_assert(sizeof(chunk) <= chunk_bytes);
    auto* c = ::new (allocate_block(chunk_bytes)) chunk;
    c->next = nullptr;
    return c;
}

void fifo_queue::free_chunks(chunk* first) noexcept {
    while (first)
        free_block(std::exchange(first, first->next), chunk_bytes);
}

const closure* fifo_queue::slot_at(const chunk* c, std::size_t index) const noexcept {
    const std::size_t n = shape_.chunk_slots;
    return index < n ? &c->slots[index] : &c->next->slots[index - n];
}

closure& fifo_queue::step(cursor& c) const noexcept {
    if (c.index == shape_.chunk_slots)
        c = {c.at->next, 0};
    return c.at->slots[c.index++];
}

task_queue::result fifo_queue::push(task& t, push_mode mode) {
    if (mode == push_mode::always) {
        // The caller may have just raised a flag that consumers read after they pop. If one has missed it, this makes
        // its pop visible here.
        const std::lock_guard meet_consumers(head_lock_);
    }
    std::unique_lock lock(tail_lock_);
    if (!open_ && mode == push_mode::if_open)
        return result::closed;
    if (accepted_.get() - released_seen_ >= capacity_) {
        released_seen_ = released_.get();
        if (accepted_.get() - released_seen_ >= capacity_)
            return result::full;
    }
    const std::size_t ahead = tail_.index + std::min(lookahead, shape_.chunk_slots);
    if (ahead >= shape_.chunk_slots && !tail_.at->next)
        tail_.at->next = new_chunk();
    prefetch_for_write(slot_at(tail_.at, ahead));
    if (job* j = host_ ? job_in(t) : nullptr; j && !j->enter(*host_))
        return result::dead;
    release_into(step(tail_), t);
    accepted_.add();
    consumers_.unlock_and_notify(lock);
    return result::queued;
}

// A consumer on a producer's heels takes the tail's cache line from it after every push or two, and both crawl.
// Standing back for a microsecond lets the producer write some hundred entries undisturbed.
void fifo_queue::stand_back(bool linger) noexcept {
    if (linger)
        relax(128);
    streaming_.store(false, std::memory_order_relaxed);
}

std::size_t fifo_queue::readable() noexcept {
    if (read_.get() == known_.get()) {
        known_.set(accepted_.get());
        const std::uint64_t found = known_.get() - read_.get();
        streaming_.store(found >= 2 && found < 512, std::memory_order_relaxed);
    }
    return known_.get() - read_.get();
}

const closure& fifo_queue::read_next() noexcept {
    chunk* const before = head_.at;
    const closure& c = step(head_);
    if (head_.at != before)
        free_block(before, chunk_bytes);
    read_.add();
    if (const std::size_t gap = std::min(lookahead, shape_.chunk_slots); known_.get() - read_.get() > gap)
        __builtin_prefetch(slot_at(head_.at, head_.index + gap)); // but never a line that the producer is writing
    return c;
}

bool fifo_queue::pop_one(closure& out) noexcept {
    for (;;) {
        std::unique_lock lock(head_lock_);
        if (readable() == 0)
            return false;
        out = read_next();
        job* j = host_ ? job_in(out) : nullptr;
        if (!j || j->claim(*host_)) {
            released_.add();
            return true;
        }
        lock.unlock();
        discard_dead(j);
    }
}

std::size_t fifo_queue::pop_batch(std::span<closure> out) noexcept {
    const std::lock_guard lock(head_lock_);
    const std::size_t n = std::min(out.size(), (readable() + 1) / 2);
    for (closure& c : out.first(n))
        c = read_next();
    released_.add(n);
    return n;
}

void fifo_queue::withdraw(job&) noexcept {
    std::unique_lock lock(head_lock_);
    released_.add();
    const std::size_t dead = excess(released_.get(), read_.get());
    job* swept = dead >= shape_.sweep_from && dead > size() ? sweep() : nullptr;
    lock.unlock();
    while (swept)
        discard_dead(std::exchange(swept, static_cast<job*>(swept->link)));
}

// Slides the live entries towards the head, and returns the dead ones chained through their links.
job* fifo_queue::sweep() noexcept {
    const std::lock_guard lock(tail_lock_);
    job* dead = nullptr;
    cursor from = head_;
    tail_ = head_;
    for (std::uint64_t left = accepted_.get() - read_.get(); left > 0; --left) {
        closure c = step(from);
        if (job* j = job_in(c); j && !j->is_queued()) {
            j->link = std::exchange(dead, j);
            read_.add();
        } else {
            step(tail_) = c;
        }
    }
    known_.set(accepted_.get());
    free_chunks(std::exchange(tail_.at->next, nullptr));
    return dead;
}

void fifo_queue::set_open(bool open) noexcept {
    const std::lock_guard lock(tail_lock_);
    open_ = open;
}

bool fifo_queue::empty() noexcept {
    const std::lock_guard lock(tail_lock_);
    return size() == 0;
}

std::size_t fifo_queue::size() const noexcept {
    const std::uint64_t accepted = accepted_.get(); // first, so that a reader never sees more than the capacity
    return excess(accepted, released_.get());
}

std::optional<time_point> fifo_queue::oldest() noexcept {
    const std::lock_guard lock(head_lock_);
    cursor at = head_;
    for (std::uint64_t left = accepted_.get() - read_.get(); left > 0; --left) {
        closure& c = step(at);
        if (const job* j = job_in(c); !j || j->is_queued())
            return stamp_of(c);
    }
    return std::nullopt;
}

} // namespace sluice::detail
