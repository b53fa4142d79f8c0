#pragma once

#include "service/service_core.hpp"

namespace sluice::detail {

// What a worker of a service takes next, and how it runs that: the `Source` of its work_loop.
class service_core::work_source {
    using kind = service_worker::work_kind;

public:
    // So many continuations may run in a row while tasks wait: enough to take a request through its I/O steps.
    static constexpr unsigned longest_streak = 32;

    work_source(service_core& core, service_worker& w) noexcept
        : core_(core), w_(w), tasks_(core.store_.tasks()), fifo_(core.store_.fifo()),
          schedule_(core.store_.schedule()) {}

    bool keeps() noexcept {
        if (!core_.workers_.needs_attention()) [[likely]]
            return true;
        // The destructor waits only for the tasks, and continuations might never let this worker fall idle.
        if (tasks_.size() == 0)
            core_.parts_.control.reconsider();
        return core_.workers_.stays(w_);
    }

    BOOST_FORCEINLINE bool take(closure& out) noexcept {
        const bool linger = !w_.posted;
        if (w_.continuation_streak < longest_streak) [[likely]] {
            bool found = core_.continuations_.pop(out, false);
            if (!found && w_.continuation_streak > 0 && tasks_.size() > 0) {
                core_.io().catch_up(); // the I/O that the last one began has often completed, and a task may be long
                found = core_.continuations_.pop(out, false);
            }
            if (found) {
                ++w_.continuation_streak;
                return taken_ = kind::continuation, true;
            }
        }
        w_.continuation_streak = 0;
        core_.parts_.rules.shed_stale_tasks();
        if (schedule_ && take_scheduled(out))
            return taken_ = kind::scheduled_run, true;
        const bool may_gain = linger && core_.store_.has_deep_queue();
        if (fifo_ ? fifo_->pop(out, may_gain) : tasks_.pop(out, may_gain)) [[likely]] {
            core_.parts_.entrance.made_room();
            return taken_ = kind::task, true;
        }
        taken_ = kind::continuation;
        return core_.continuations_.pop(out, linger);
    }

    // Runs what it has just taken, or else a continuation.
    BOOST_FORCEINLINE void run(closure& c) noexcept {
        if (w_.stays_for_io) [[unlikely]]
            core_.workers_.found_work(w_);
        if (taken_ != kind::task && core_.grows_on_demand())
            add_load();
        if (taken_ != kind::continuation)
            return core_.runner_.run(w_, c);
        core_.run_in_caller(c);
        if (core_.grows_on_demand())
            core_.release_load();
    }

    void spare_chains() noexcept { core_.continuations_.spare_chain(); }
    std::optional<time_point> plan_sleep(time_point idle_since) noexcept {
        return core_.workers_.plan_sleep(w_, idle_since);
    }

private:
    // A due run waits behind the tasks that were queued before it was due. A queue that is not a FIFO has no such
    // order, so there the two take turns.
    BOOST_NOINLINE bool take_scheduled(closure& out) noexcept {
        if (core_.has_joiner_.load(std::memory_order_relaxed))
            core_.outstanding().settle(); // runs_series() asks whether any is left
        const bool with_series = core_.runs_series(true);
        const time_point due = schedule_->first_due_time(with_series);
        const time_point now = due == never ? time_point::min() : clock::now();
        const bool had_last_turn = std::exchange(ran_scheduled_last_, false);
        if (due > now || (tasks_.size() > 0 && (core_.is_fifo_ ? tasks_.oldest() <= due : had_last_turn)))
            return false;
        task t = schedule_->take_due_task(now, with_series);
        if (!t)
            return false;
        out = release(t);
        return ran_scheduled_last_ = true;
    }

    void add_load() noexcept {
        if (core_.load_.add() > core_.threads()) {
            auto lock = core_.workers_.lock();
            core_.make_up_for_lost_worker(lock);
        }
        core_.watch_for_stall();
    }

    service_core& core_;
    service_worker& w_;
    task_queue& tasks_;
    fifo_queue* const fifo_;
    scheduled_work* const schedule_;
    kind taken_ = w_.first ? kind::task : kind::continuation;
    bool ran_scheduled_last_ = false;
};

} // namespace sluice::detail
