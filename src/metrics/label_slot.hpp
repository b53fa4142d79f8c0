#pragma once

#include <sluice/detail/job.hpp>

namespace sluice::detail {

// Shows a reader which job a worker is running, without ever making the worker wait.
//
// The slot holds a reference. A reader borrows it by swapping in a mark. If the worker moves on meanwhile, it finds the
// mark and leaves that reference for the reader to release. Readers must take turns.
class label_slot {
public:
    void show(job_ptr j) noexcept {
        void* const old = slot_.exchange(j.detach(), std::memory_order_acq_rel);
        if (old && old != this)
            intrusive_ptr_release(static_cast<job*>(old));
    }

    job_ptr read() noexcept {
        void* const seen = slot_.exchange(this, std::memory_order_acq_rel);
        job_ptr copy(static_cast<job*>(seen));
        void* mark = this;
        if (!slot_.compare_exchange_strong(mark, seen, std::memory_order_acq_rel) && copy)
            intrusive_ptr_release(copy.get());
        return copy;
    }

private:
    atomic<void*> slot_{nullptr};
};

} // namespace sluice::detail
