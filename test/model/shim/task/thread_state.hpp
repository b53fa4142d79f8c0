#pragma once

// Replaces src/task/thread_state.hpp. Model threads are fibers, which would share a thread_local.

namespace sluice::detail {

class job_frame;
struct task_context;

struct thread_state {
    const task_context* context = nullptr;
    job_frame* frame = nullptr;
};

thread_state& here() noexcept;

} // namespace sluice::detail
