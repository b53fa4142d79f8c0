#pragma once

#include "workers/pacing.hpp"
#include "workers/parking_lot.hpp"

#include <sluice/statistics.hpp>

namespace sluice::detail {

// One thread's part in a pool. Only that thread writes it, so counting a task touches no shared cache line.
struct alignas(2 * cache_line) worker : boost::intrusive::list_base_hook<> {
    // Adds this worker's share of `active`, `completed`, `failed` and `continuations`.
    void add_to(statistics& s) const noexcept {
        const std::uint64_t done = completed.get();
        s.active += excess(started.get(), done);
        s.completed += done;
        s.failed += failed.get();
        s.continuations += continuations.get();
    }

    // Any thread may read these four. The rest is for the worker alone.
    counter started;
    counter completed;
    counter failed;
    counter continuations;

    parking_lot::sleeper* sleeper = nullptr;
    heartbeat beat;
    spin_policy spin;
    bool posted = false;            // since it last took work, it has queued some itself or done I/O
    bool owes_a_turn = false;       // the heartbeat has come, so it should serve the queues that it does not favour
    bool sleep_was_refused = false; // there is work somewhere, although it found none
    bool orphaned = false;          // the task that it is running has destroyed the pool
};

// The pool that a thread works for, if any, and its part in it.
struct worker_binding {
    engine* pool = nullptr;
    worker* self = nullptr;
};

inline constinit thread_local worker_binding this_worker_binding;

} // namespace sluice::detail
