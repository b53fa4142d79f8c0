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

namespace detail {

// A custom_queue with its type erased. The facts that it is given must stay where they are while it holds them.
class SLUICE_DECL task_order {
public:
    virtual ~task_order() = default;
    virtual bool try_push(queued_facts& t) = 0;
    virtual queued_facts& pop() noexcept = 0;
    virtual void erase(queued_facts& t) noexcept = 0;
    // Null leaves the choice to the caller.
    virtual queued_facts* victim() noexcept = 0;

protected:
    static queued_task handle(queued_facts& facts) noexcept { return queued_task(facts); }
    static queued_facts& facts_of(queued_task t) noexcept { return *t.facts_; }
};

template <class Q>
class task_order_for final : public task_order {
public:
    explicit task_order_for(Q q) : q_(std::move(q)) {}
    bool try_push(queued_facts& t) override { return q_.try_push(handle(t)); }
    queued_facts& pop() noexcept override { return facts_of(q_.pop()); }
    void erase(queued_facts& t) noexcept override { q_.erase(handle(t)); }

    queued_facts* victim() noexcept override {
        if constexpr (requires { q_.victim(); }) {
            const std::optional<queued_task> chosen = q_.victim();
            return chosen ? &facts_of(*chosen) : nullptr;
        } else {
            return nullptr;
        }
    }

private:
    Q q_;
};

template <class Q>
concept ranks_by_priority = static_cast<bool>(Q::uses_priority);

struct queue_settings {
    enum class kind { unbounded, bounded, handoff, lockfree, priority, custom };

    bool is_plain_fifo() const noexcept { return type == kind::unbounded || type == kind::bounded; }

    kind type = kind::unbounded;
    count capacity = SIZE_MAX;
    bool uses_priority = false;
    std::function<std::unique_ptr<task_order>()> make_order = {};
};

} // namespace detail

/// A choice of queue for options::queue. On each of them, a cancelled task gives back its capacity at once.
///
/// A capacity must be at least 1: the service's constructor checks it.
class queue {
public:
    /// FIFO with no limit, so the service never grows past its core size under growth::queue_first.
    static queue unbounded() { return queue(settings{}); }

    /// FIFO for at most `capacity` tasks. Its memory follows the backlog, not the capacity.
    static queue bounded(count capacity) {
        return queue(settings{.type = settings::kind::bounded, .capacity = capacity});
    }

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
        auto make = [q = std::move(q)] { return std::make_unique<detail::task_order_for<Q>>(q); };
        return queue(settings{.type = settings::kind::custom,
                              .uses_priority = detail::ranks_by_priority<Q>,
                              .make_order = std::move(make)});
    }

private:
    using settings = detail::queue_settings;

    explicit queue(settings s) : settings_(std::move(s)) {}
    friend const settings& settings_of(const queue& q) noexcept { return q.settings_; }

    settings settings_;
};

} // namespace sluice
