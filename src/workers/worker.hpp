#pragma once

#include "workers/pacing.hpp"
#include "workers/parking_lot.hpp"

#include <sluice/detail/closure.hpp>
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

    counter started;
    counter completed;
    counter failed;
    counter continuations;

    parking_lot::seat* seat = nullptr;
    closure* catcher = nullptr; // where the reactor may leave one completion for it to run at once
    heartbeat beat;
    spin_policy spin;
    bool posted = false;        // it has queued work itself since it last took some
    bool owes_a_turn = false;   // the heartbeat has come
    bool insists = false;       // it was refused sleep, so there is work somewhere
    std::size_t spare_work = 0; // see engine::work_started
    bool keeps_work = false;
    bool has_just_polled = false; // what it ran last came straight from the reactor
    bool in_reactor = false;
    bool orphaned = false; // the task it is running has destroyed the pool
};

class engine;

// The pool that a thread works for, if any, and its part in it.
struct worker_binding {
    engine* pool = nullptr;
    worker* self = nullptr;
};

inline constinit thread_local worker_binding this_worker_binding;

} // namespace sluice::detail
