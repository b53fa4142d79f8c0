#pragma once

// The class of <sluice/task.hpp>, apart from what only coroutines need, which thread_pool.hpp should not have to
// compile.

#include <sluice/detail/closure.hpp>

namespace sluice {

namespace detail {
template <class F>
task make_futureless_job(F&& f);
} // namespace detail

/// A move-only callable that runs once: what a rejection handler, `evict_oldest()` and `shutdown_now()` hand over.
///
/// Run it, give it to another executor, or let it go. Destroying one that has not run settles its future, if it has
/// one, with the reason it left the queue. One that holds a coroutine runs as a coroutine task wherever it is posted or
/// offered.
class task {
public:
    /// An empty task.
    task() noexcept = default;

    /// Stores `f`. \throws std::invalid_argument if `f` is empty.
    template <class F>
    requires(!std::same_as<std::remove_cvref_t<F>, task> && callable<F>) explicit task(F&& f) {
        if constexpr (detail::coroutine_callable<F>) {
            *this = detail::make_futureless_job(std::forward<F>(f));
        } else {
            detail::require_target<std::decay_t<F>>(f);
            detail::emplace(closure_, std::forward<F>(f));
        }
    }

    /// \cond
    explicit task(detail::called_coroutine);
    /// \endcond

    /// Leaves `other` empty.
    task(task&& other) noexcept : closure_(other.closure_) { other.closure_.ops = nullptr; }

    /// Drops the task held so far, and leaves `other` empty.
    task& operator=(task&& other) noexcept {
        task taken(std::move(other));
        std::swap(closure_, taken.closure_);
        return *this;
    }

    ~task() {
        if (closure_.ops)
            closure_.ops->drop(closure_);
    }

    /// Whether there is something to run.
    explicit operator bool() const noexcept { return closure_.ops != nullptr; }

    /// Its task_options::label; empty if it has none. The text lasts as long as this task.
    SLUICE_DECL std::string_view label() const noexcept;

    /// Runs the task on this thread, unless it is overdue, and leaves it empty. An exception goes to its future, or
    /// else to the caller. A coroutine task runs to its end, on an `io_context` of its own. \throws
    /// std::invalid_argument if it is empty.
    SLUICE_DECL void operator()();

private:
    friend detail::closure& closure_of(task& t) noexcept { return t.closure_; }

    detail::closure closure_{};
};

namespace detail {

inline bool has_job(task& t) noexcept {
    return t && closure_of(t).ops->is_job;
}

SLUICE_DECL bool holds_coroutine(task& t) noexcept;

// What an executor makes of a function object. As in Asio, what it returns is ignored, even an awaitable. A task is
// passed on as it is, so that it keeps its future, label, priority and deadlines.
template <class F>
requires std::same_as<std::remove_cvref_t<F>, task> task make_task(F&& t) {
    require_target(t);
    return std::forward<F>(t);
}

// g++ builds `t` in the caller's place only if it is in the outermost block. A copy would read whole what has just been
// written in words, which stalls the CPU for as long as the rest of a post takes.
template <class F>
task make_task(F&& f) {
    require_target<std::decay_t<F>>(f);
    task t;
    emplace(closure_of(t), std::forward<F>(f));
    return t;
}

template <class F>
task make_task_with_priority(F&& f, int priority) {
    require_target<std::decay_t<F>>(f);
    task t;
    emplace_with_priority(closure_of(t), std::forward<F>(f), priority);
    return t;
}

} // namespace detail
} // namespace sluice
