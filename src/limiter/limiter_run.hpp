#pragma once

#include "admission/counters.hpp"
#include "core/inside.hpp"
#include "limiter/key_queue.hpp"
#include "task/coroutine.hpp"

#include <optional>

namespace sluice::detail {

class limiter_core;

// While one exists, the calling thread is inside a task of that limiter.
using inside_task = inside<limiter_core>;

// A task of a limiter from when it leaves the slot_table until it has ended: a function, a coroutine or a permit.
class limiter_run : public coroutine_observer, public plain_hook {
public:
    // What the limiter's lock guards. It is set as the task leaves the table.
    struct facts {
        job* task = nullptr; // null for a bare one
        slot held;
        time_point since; // when it began, on a limiter with timings
    };

    enum class stage : unsigned char {
        holds_slot,
        settling, // it has been counted and has given its slot back, but its future has yet to settle
        over
    };

    // Who calls the core's finish(): the batch that runs it, or the run itself as it ends.
    enum class finisher : unsigned char { batch, itself };

    // The core cannot terminate, and so stays alive, until the run has finished.
    limiter_run(limiter_core& core, finisher who) noexcept : finisher_(who), core_(&core) {}

    facts about;
    stage progress = stage::holds_slot;
    bool failed = false;
    std::optional<fate> skipped_for;

    limiter_core& core() const noexcept { return *core_; }

    void skipped(errc why) noexcept override;
    void returned(const run_result& result) noexcept override;
    void ended(run_result result) noexcept override;

private:
    overload_control* overload() noexcept override;
    std::unique_ptr<coroutine_observer> for_coroutine() override;
    boost::asio::any_io_executor executor() override { return {}; } // only a coroutine's own run is asked

    const finisher finisher_;
    limiter_core* const core_;
};

} // namespace sluice::detail
