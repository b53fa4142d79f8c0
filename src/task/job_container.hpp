#pragma once

#include <sluice/detail/job.hpp>

namespace sluice::detail {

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
