#pragma once

/// \file
/// A queue between producer and consumer threads.

#include <sluice/count.hpp>
#include <sluice/detail/interruptible_wait.hpp>

#include <algorithm>
#include <deque>
#include <limits>
#include <mutex>
#include <optional>

namespace sluice {

/// Java's `BlockingQueue`: a FIFO of `T`, which may be move-only. A call that fails leaves its argument whole.
///
/// \par Thread safety
/// Every member but the destructor may be called from any thread. `T` is moved under the queue's lock.
///
/// \par Errors
/// Inside a task, a call that has to wait throws cancelled_error when that task is asked to stop.
template <std::move_constructible T>
class blocking_queue {
public:
    /// An unbounded queue.
    blocking_queue() = default;

    /// A queue for `capacity` items. With 0 it is a hand-off: an item goes in only when a consumer is waiting for it.
    explicit blocking_queue(count capacity) : capacity_(capacity.value("capacity")) {}

    /// Adds `item`, waiting for room. \throws rejected_error (errc::shut_down) if the queue is closed.
    template <std::convertible_to<T> U = T>
    void put(U&& item) {
        if (!offer(std::forward<U>(item), duration::never()))
            detail::throw_error(errc::shut_down, "the blocking_queue is closed");
    }

    /// Adds `item` if there is room within `timeout` and the queue is open. \returns whether it did.
    template <std::convertible_to<T> U = T>
    bool offer(U&& item, duration timeout = {}) {
        std::unique_lock lock(mutex_);
        {
            const waiting putter(*this, putters_);
            if (!detail::wait_interruptibly(room_, lock, detail::deadline_after(timeout),
                                            [this] { return closed_ || has_room(); }) ||
                closed_)
                return false;
            items_.emplace_back(std::forward<U>(item));
        }
        return true;
    }

    /// Removes the head, waiting for one. \throws rejected_error (errc::shut_down) if the queue is closed and empty.
    T take() {
        std::optional<T> item = poll(duration::never());
        if (!item)
            detail::throw_error(errc::shut_down, "the blocking_queue is closed and empty");
        return std::move(*item);
    }

    /// Removes the head, if there is one within `timeout`. It does not wait on a closed queue.
    std::optional<T> poll(duration timeout = {}) {
        std::unique_lock lock(mutex_);
        return remove_head(lock, detail::deadline_after(timeout));
    }

    /// Moves up to `most` items to the back of `out`, without waiting for more. \returns how many.
    template <class Container>
    requires requires(Container& c, T&& item) { c.push_back(std::move(item)); }
    std::size_t drain_to(Container& out, count most = unlimited) {
        std::unique_lock lock(mutex_);
        const std::size_t limit = (std::min)(most.value("most"), capacity_ == 0 ? putters_ : items_.size());
        const waiting taker(*this, takers_);
        std::size_t moved = 0;
        for (; moved < limit && await_item(lock, (detail::time_point::min)()); ++moved) {
            out.push_back(std::move(items_.front()));
            items_.pop_front();
        }
        return moved;
    }

    /// The number of items; 0 for a hand-off.
    std::size_t size() const {
        const std::lock_guard lock(mutex_);
        return (std::min)(items_.size(), capacity_);
    }

    /// The room left; the largest `std::size_t` if it is unbounded.
    std::size_t remaining_capacity() const { return capacity_ == unlimited ? unlimited : capacity_ - size(); }

    /// Refuses items from now on, and wakes every waiter. What is in the queue can still be taken.
    void close() {
        const std::lock_guard lock(mutex_);
        closed_ = true;
        room_.notify_all();
        item_.notify_all();
    }

    /// Whether close() has been called.
    bool is_closed() const {
        const std::lock_guard lock(mutex_);
        return closed_;
    }

private:
    static constexpr std::size_t unlimited = (std::numeric_limits<std::size_t>::max)();

    // Counts a caller in. On the way out, even by an exception, it passes on whatever wake-up is now owed.
    struct waiting {
        waiting(blocking_queue& q, std::size_t& n) noexcept : queue(q), callers(++n) {}
        waiting(const waiting&) = delete;

        ~waiting() {
            --callers;
            if (!queue.items_.empty() && queue.takers_ > 0)
                queue.item_.notify_one();
            else if (queue.capacity_ == 0 && queue.putters_ == 0)
                queue.item_.notify_all();
            if (queue.putters_ > 0 && queue.has_room())
                queue.room_.notify_one();
        }

        blocking_queue& queue;
        std::size_t& callers;
    };

    bool has_room() const noexcept { return items_.size() < (capacity_ == 0 ? takers_ : capacity_); }

    bool await_item(std::unique_lock<std::mutex>& lock, detail::time_point deadline) {
        if (capacity_ == 0 && putters_ > 0) {
            // A blocked producer counts as an item, even for a call that does not wait: it only has to wake up.
            room_.notify_one();
            item_.wait(lock, [this] { return closed_ || !items_.empty() || putters_ == 0; });
        }
        detail::wait_interruptibly(item_, lock, deadline, [this] { return closed_ || !items_.empty(); });
        return !items_.empty();
    }

    std::optional<T> remove_head(std::unique_lock<std::mutex>& lock, detail::time_point deadline) {
        const waiting taker(*this, takers_);
        std::optional<T> item;
        if (await_item(lock, deadline)) {
            item.emplace(std::move(items_.front()));
            items_.pop_front();
        }
        return item;
    }

    const std::size_t capacity_ = unlimited;
    mutable std::mutex mutex_; // guards the rest
    std::condition_variable_any room_;
    std::condition_variable_any item_;
    std::deque<T> items_; // in a hand-off, those on their way to a waiting consumer
    std::size_t putters_ = 0;
    std::size_t takers_ = 0;
    bool closed_ = false;
};

} // namespace sluice
