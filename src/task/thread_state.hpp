#pragma once

namespace sluice::detail {

class job_frame;
struct task_context;

// What the calling thread is doing for Sluice.
struct thread_state {
    const task_context* context = nullptr; // null outside a task, and in a service's continuations
    job_frame* frame = nullptr;            // the innermost job in this thread's hands
};

inline constinit thread_local thread_state this_thread_state;

inline thread_state& here() noexcept {
    return this_thread_state;
}

} // namespace sluice::detail
