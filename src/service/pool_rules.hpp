#pragma once

#include <sluice/options.hpp>

#include <algorithm>

namespace sluice::detail {

// A service's state only moves down this list.
enum class run_state {
    running,
    shutdown,  // by shutdown() or the destructor: new tasks are refused, and all else goes on
    stop,      // by shutdown_now(), or the destructor once the tasks are done: workers leave
    tidying,   // no worker and no task is left, nor, short of `stop`, any continuation or outstanding work
    terminated // on_terminated has returned
};

struct pool_sizes {
    // Throws std::invalid_argument, blaming `changed` where two settings conflict.
    void check(const char* changed) const;

    std::size_t core = 0;
    std::size_t max = 1;
    std::chrono::nanoseconds keep_alive{};
    bool core_timeout = false;
};

// A service's decisions, with no threads, locks or clocks. `load` is the number of tasks accepted and not finished,
// plus the continuations running; it is kept only if tracks_load().
struct pool_rules {
    explicit pool_rules(const options& settings);

    bool tracks_load() const noexcept { return threads_first || handoff; }
    std::size_t confirmed() const noexcept { return workers - starting; }
    std::size_t io_workers() const noexcept { return std::max<std::size_t>(sizes.core, 1); }

    // Admission, in order.
    bool starts_before_queue(std::size_t load) const noexcept {
        return workers < io_workers() || (threads_first && load >= workers && may_grow());
    }
    bool may_queue(std::size_t load) const noexcept { return !handoff || load < workers; }
    bool may_grow() const noexcept { return workers < sizes.max; }

    bool starts_for_continuation() const noexcept { return state < run_state::stop && workers < io_workers(); }
    // Whether a push is all that a continuation needs, or a task.
    bool is_staffed() const noexcept { return workers >= io_workers() && confirmed() > 0; }
    bool admits_by_push() const noexcept { return state == run_state::running && is_staffed() && !tracks_load(); }
    // Whether a worker must start or leave when outstanding work begins or ends.
    bool watches_work() const noexcept {
        return state != run_state::running || !is_staffed() || sizes.core == 0 || sizes.core_timeout;
    }

    bool must_leave() const noexcept { return state >= run_state::stop || (workers > sizes.max && confirmed() > 1); }

    // When a worker that has been idle since `since` should leave.
    time_point leaves_at(time_point since, bool io_pending) const noexcept {
        if (state != run_state::running && !io_pending)
            return since;
        const bool is_surplus = sizes.core_timeout || workers > sizes.core;
        return is_surplus && !(io_pending && confirmed() == 1) ? later(since, sizes.keep_alive) : never;
    }

    pool_sizes sizes;
    bool threads_first;
    bool handoff;
    run_state state = run_state::running;
    std::size_t workers = 0;  // Java's W
    std::size_t starting = 0; // those of them whose thread may yet fail to start
};

} // namespace sluice::detail
