#pragma once

#include "admission/lifecycle.hpp"

#include <sluice/options.hpp>

#include <algorithm>

namespace sluice::detail {

struct pool_sizes {
    // Throws std::invalid_argument, blaming `changed` where two settings conflict.
    void check(const char* changed) const;

    std::size_t core = 0;
    std::size_t max = 1;
    std::chrono::nanoseconds keep_alive{};
    bool core_timeout = false;
};

// A service's decisions, with no threads, locks or clocks. `load` is what load_count counts; it is kept only if the
// service grows on demand.
struct pool_rules {
    explicit pool_rules(const options& settings);

    bool grows_on_demand() const noexcept { return threads_first || handoff; }
    std::size_t confirmed() const noexcept { return workers - starting; }
    std::size_t io_workers() const noexcept { return std::max<std::size_t>(sizes.core, 1); }

    // Admission, in order.
    bool starts_before_queue(std::size_t load) const noexcept {
        return workers < io_workers() || (threads_first && load >= workers && may_grow());
    }
    bool may_queue(std::size_t load) const noexcept { return !handoff || load < workers; }
    bool may_grow() const noexcept { return workers < sizes.max; }

    bool needs_workers() const noexcept { return state < run_state::stop || has_coroutines; }
    bool starts_for_continuation() const noexcept { return needs_workers() && workers < io_workers(); }
    // Whether a push is all that a continuation needs, or a task.
    bool has_core_workers() const noexcept { return workers >= io_workers() && confirmed() > 0; }
    bool admits_by_push() const noexcept {
        return state == run_state::running && has_core_workers() && !grows_on_demand();
    }
    // Whether anything must happen when outstanding work begins or ends.
    bool watches_work() const noexcept {
        return state != run_state::running || !has_core_workers() || sizes.core == 0 || sizes.core_timeout ||
               workers > sizes.core || grows_on_demand() || joiners > 0;
    }

    bool must_leave() const noexcept { return !needs_workers() || (workers > sizes.max && confirmed() > 1); }

    bool is_surplus() const noexcept { return sizes.core_timeout || workers > sizes.core; }

    // When a worker that has been idle since `since` should leave.
    time_point leaves_at(time_point since, bool io_pending) const noexcept {
        if (state != run_state::running && !io_pending)
            return since;
        return is_surplus() && !(io_pending && confirmed() == 1) ? later(since, sizes.keep_alive) : never;
    }

    pool_sizes sizes;
    bool threads_first;
    bool handoff;
    run_state state = run_state::running;
    bool has_coroutines = false; // once it has been stopped: coroutine tasks have yet to unwind
    std::size_t joiners = 0;
    std::size_t workers = 0;  // Java's W
    std::size_t starting = 0; // those of them whose thread may yet fail to start
};

} // namespace sluice::detail
