#pragma once

#include "queue/consumer_signal.hpp"
#include "task/task_slot.hpp"

#include <sluice/detail/spin_lock.hpp>

#include <boost/assert.hpp>

#include <algorithm>
#include <array>
#include <span>

namespace sluice::detail {

// What one worker of a thread_pool has posted or fetched, within reach of the others in case it blocks.
template <std::size_t Capacity>
class steal_deque {
public:
    enum class end { oldest, newest };

    explicit steal_deque(consumer_signal& consumers) noexcept : consumers_(consumers) {}

    // For the owner. No one else adds, so the room can only grow meanwhile.
    std::size_t room() const noexcept { return Capacity - size(); }

    void push(task& t) noexcept {
        lock_.lock();
        BOOST_ASSERT(room() > 0);
        const std::uint64_t back = back_.get();
        slots_[back % Capacity] = release(t);
        back_.set(back + 1);
        consumers_.unlock_and_notify(lock_);
    }

    void push(std::span<const closure> batch) noexcept {
        std::unique_lock lock(lock_);
        BOOST_ASSERT(room() >= batch.size());
        std::uint64_t back = back_.get();
        for (const closure& c : batch)
            slots_[back++ % Capacity] = c;
        back_.set(back);
        consumers_.unlock_and_notify(lock);
    }

    BOOST_FORCEINLINE bool pop(closure& out, end from) noexcept {
        if (size() == 0)
            return false;
        const std::lock_guard lock(lock_);
        const std::uint64_t front = front_.get();
        const std::uint64_t back = back_.get();
        if (front == back) // stolen since the look above
            return false;
        if (from == end::oldest) {
            out = slots_[front % Capacity];
            front_.set(front + 1);
        } else {
            out = slots_[(back - 1) % Capacity];
            back_.set(back - 1);
        }
        return true;
    }

    // Takes the older half, as far as it fits, or nothing if the deque is locked. A thief that waited for the lock
    // would look stalled itself, and two busy workers would rob each other for ever.
    std::size_t steal(std::span<closure> out) noexcept {
        const std::unique_lock lock(lock_, std::try_to_lock);
        if (!lock)
            return 0;
        const std::size_t n = std::min(out.size(), (size() + 1) / 2);
        std::uint64_t front = front_.get();
        for (closure& c : out.first(n))
            c = slots_[front++ % Capacity];
        front_.set(front);
        return n;
    }

    // Exact: it synchronises with the owner.
    bool empty() noexcept {
        const std::lock_guard lock(lock_);
        return size() == 0;
    }

    std::size_t size() const noexcept { return excess(back_.get(), front_.get()); }

private:
    alignas(2 * cache_line) spin_lock lock_; // guards the rest
    counter front_;
    counter back_;
    consumer_signal& consumers_;
    alignas(cache_line) std::array<closure, Capacity> slots_;
};

} // namespace sluice::detail
