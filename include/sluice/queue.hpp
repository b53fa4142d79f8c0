#pragma once

/// \file
/// The queues that a service can use.

#include <sluice/count.hpp>
#include <sluice/queued_task.hpp>

#include <functional>
#include <memory>
#include <optional>

namespace sluice {

/// An order of the user's own for a service's tasks. It stores queued_task handles, while the service keeps the tasks.
///
/// | Expression | Meaning |
/// |---|---|
/// | `q.try_push(t)` | Stores `t`, or returns false if full. If it throws, the submitter gets the exception. |
/// | `q.pop()` | Removes and returns the task to run next. `q` is not empty. It must not throw. |
/// | `q.erase(t)` | Removes `t`, which was cancelled or evicted. It must not throw. |
/// | `q.victim()` | Optional: the task to evict. The default is the oldest. `q` is not empty. It must not throw. |
/// | `Q::uses_priority` | Optional: true if task_options::priority has a meaning here. |
///
/// The service makes one call at a time, under the queue's lock, so `q` needs no lock and must not call the service.
template <class Q>
concept custom_queue = std::copy_constructible<Q> && requires(Q& q, queued_task t) {
    { q.try_push(t) } -> std::convertible_to<bool>;
    { q.pop() } -> std::same_as<queued_task>;
    q.erase(t);
};

/// \cond
namespace detail {

// A custom_queue with its type erased.
class SLUICE_DECL task_order {
public:
    virtual ~task_order() = default;
    virtual bool try_push(queued_task t) = 0;
    virtual queued_task pop() noexcept = 0;
    virtual void erase(queued_task t) noexcept = 0;
    virtual std::optional<queued_task> victim() noexcept = 0;
};

template <class Q>
class task_order_for final : public task_order {
public:
    explicit task_order_for(Q q) : q_(std::move(q)) {}
    bool try_push(queued_task t) override { return q_.try_push(t); }
    queued_task pop() noexcept override { return q_.pop(); }
    void erase(queued_task t) noexcept override { q_.erase(t); }

    std::optional<queued_task> victim() noexcept override {
        if constexpr (requires { q_.victim(); })
            return q_.victim();
        else
            return std::nullopt;
    }

private:
    Q q_;
};

struct queue_settings {
    enum class kind { fifo, handoff, lockfree, ordered };

    kind type = kind::fifo;
    count capacity = SIZE_MAX;
    bool uses_priority = false;
    std::function<std::unique_ptr<task_order>()> make_order = {};
};

struct queue_access;

} // namespace detail
/// \endcond

/// A choice of queue for options::queue. On each of them, a cancelled task gives back its capacity at once.
///
/// A capacity must be at least 1: the service's constructor checks it.
class queue {
public:
    /// FIFO with no limit, so the service never grows past its core size under growth::queue_first.
    static queue unbounded() { return queue(settings{}); }

    /// FIFO for at most `capacity` tasks. Its memory follows the backlog, not the capacity.
    static queue bounded(count capacity) { return queue(settings{.capacity = capacity}); }

    /// Stores nothing: a task is accepted only if a worker is free for it, or can be started.
    static queue handoff() { return queue(settings{.type = settings::kind::handoff}); }

    /// A `boost::lockfree::queue` for exactly `capacity` tasks. It keeps its peak memory.
    static queue lockfree(count capacity) {
        return queue(settings{.type = settings::kind::lockfree, .capacity = capacity});
    }

    /// At most `capacity` tasks, highest task_options::priority first and ties in FIFO order. Eviction takes the oldest
    /// of the lowest priority.
    SLUICE_DECL static queue priority(count capacity);

    /// The user's own order and limit. Each service that is given this choice works on a copy of `q`.
    template <custom_queue Q>
    static queue custom(Q q) {
        return queue(settings{.type = settings::kind::ordered,
                              .uses_priority = requires { requires Q::uses_priority;
    }
    , .make_order = [q = std::move(q)] { return std::make_unique<detail::task_order_for<Q>>(q); }});
} // namespace sluice

private:
friend detail::queue_access;
using settings = detail::queue_settings;

explicit queue(settings s) : settings_(std::move(s)) {}

settings settings_;
}
;

} // namespace sluice
