#pragma once

// Where a service needs to know how long a task has waited, the time of its submission travels in its spare word.

#include "task/task_slot.hpp"

namespace sluice::detail {

inline void stamp(task& t, time_point now) {
    if (!closure_of(t).ops->has_spare_word)
        t = task([inner = std::move(t)]() mutable { inner(); });
    std::memcpy(closure_of(t).storage + closure::spare_word, &now, sizeof now);
}

// `oldest` is the stamp of a queue's oldest task, or `never`.
inline std::chrono::nanoseconds age_of(time_point oldest, time_point now) noexcept {
    return oldest == never ? std::chrono::nanoseconds() : now - oldest;
}

inline time_point stamp_of(const closure& c) noexcept {
    clock::rep ticks = 0;
    std::memcpy(&ticks, c.storage + closure::spare_word, sizeof ticks);
    return time_point(clock::duration(ticks));
}

} // namespace sluice::detail
