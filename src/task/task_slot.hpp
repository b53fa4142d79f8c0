#pragma once

// Moving a task into and out of the plain bytes that a queue stores.

#include <sluice/detail/job.hpp>

namespace sluice::detail {

// The job inside a task, if it has one.
inline job* job_in(closure& c) noexcept {
    return c.ops->is_job ? c.as<job*>() : nullptr;
}

inline job* job_in(task& t) noexcept {
    return job_in(closure_of(t));
}

inline int priority_of(closure& c) noexcept {
    if (!c.ops->has_priority)
        return c.ops->is_job ? c.as<job*>()->settings.priority : 0;
    std::int64_t priority = 0;
    std::memcpy(&priority, c.storage + closure::priority_word, sizeof priority);
    return static_cast<int>(priority);
}

// Takes the closure out of `t`. The caller must run it, drop it or adopt it.
inline closure release(task& t) noexcept {
    closure& held = closure_of(t);
    const closure result = held;
    held.ops = nullptr;
    return result;
}

// A task that holds a reference to `j`, and does with it what `ops` say.
inline task task_of(job_ptr j, const closure_ops& ops) noexcept {
    task t;
    ::new (static_cast<void*>(closure_of(t).storage)) job*(j.detach());
    closure_of(t).ops = &ops;
    return t;
}

inline task adopt(const closure& c) noexcept {
    task t;
    closure_of(t) = c;
    return t;
}

// A container notes in each of its jobs where that is stored, so that a cancel finds it at once. The container's own
// lock guards the note, and it clears the note when the job leaves.
class job_container {
protected:
    static void set_entry(job& j, void* entry) noexcept { j.entry_ = entry; }

    template <class Entry>
    static Entry* entry_of(const job& j) noexcept {
        return static_cast<Entry*>(j.entry_);
    }
};

} // namespace sluice::detail
