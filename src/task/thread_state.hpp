#pragma once

namespace sluice::detail {

class task_frame;

// The innermost frame of the calling thread, for task_frame alone. The model checker replaces this header, since its
// threads are fibers.
inline task_frame*& innermost_frame() noexcept {
    static constinit thread_local task_frame* frame = nullptr;
    return frame;
}

} // namespace sluice::detail
