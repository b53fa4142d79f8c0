#include "service/service_core.hpp"

namespace sluice::detail {

// What a worker of a service takes next, and how it runs that: the `Pool` of engine::work().
class service_core::worker_loop {
    using kind = service_worker::work_kind;

public:
    // So many continuations may run in a row while tasks wait: enough to take a request through its I/O steps.
    static constexpr unsigned longest_streak = 32;

    explicit worker_loop(service_core& core) noexcept
        : core_(core), tasks_(core.backend_.tasks()), fifo_(core.backend_.fifo()), schedule_(core.backend_.schedule()) {
    }

    bool keeps(service_worker& w) noexcept {
        if (!core_.workers_.needs_attention()) [[likely]]
            return true;
        // The destructor waits only for the tasks, and continuations might never let this worker fall idle.
        if (tasks_.size() == 0)
            core_.parts_.control.reconsider();
        return core_.workers_.stays(w);
    }

    BOOST_FORCEINLINE bool take(service_worker& w, closure& out) noexcept {
        const bool linger = !w.posted;
        w.taken = kind::continuation;
        if (w.continuation_streak < longest_streak) [[likely]] {
            bool found = core_.continuations_.pop(out, false);
            if (!found && w.continuation_streak > 0 && tasks_.size() > 0) {
                core_.poll(w); // the I/O that the last one began has often completed, and the next task may be long
                found = core_.continuations_.pop(out, false);
            }
            if (found) {
                ++w.continuation_streak;
                return true;
            }
        }
        w.continuation_streak = 0;
        core_.parts_.entrance.shed_stale_tasks();
        if (schedule_ && take_scheduled(w, out))
            return true;
        const bool may_gain = linger && core_.backend_.has_deep_queue();
        if (fifo_ ? fifo_->pop(out, may_gain) : tasks_.pop(out, may_gain)) [[likely]] {
            w.taken = kind::task;
            core_.parts_.entrance.made_room();
            return true;
        }
        return core_.continuations_.pop(out, linger);
    }

    BOOST_FORCEINLINE void run(service_worker& w, closure& c) noexcept {
        if (w.stays_for_io) [[unlikely]]
            core_.workers_.found_work(w);
        if (w.taken != kind::task && core_.grows_on_demand())
            add_load();
        if (w.taken != kind::continuation)
            return core_.runner_.run(w, c);
        core_.run_in_caller(c);
        if (core_.grows_on_demand())
            core_.release_load();
    }

    void spare_chains() noexcept { core_.continuations_.spare_chain(); }

    std::optional<time_point> plan_sleep(service_worker& w, time_point idle_since) noexcept {
        return core_.workers_.plan_sleep(w, idle_since);
    }

private:
    // A due run waits behind the tasks that were queued before it was due. A queue that is not a FIFO has no such
    // order, so there the two take turns.
    BOOST_NOINLINE bool take_scheduled(service_worker& w, closure& out) noexcept {
        if (core_.has_joiner_.load(std::memory_order_relaxed))
            core_.settle_work(w); // kinds_to_run() asks whether any is left
        const scheduled_work::kinds which = core_.kinds_to_run();
        const time_point due = schedule_->first_due(which);
        const time_point now = due == never ? time_point::min() : clock::now();
        const bool had_last_turn = std::exchange(w.ran_scheduled_last, false);
        if (due > now || (tasks_.size() > 0 && (core_.is_fifo_ ? tasks_.oldest() <= due : had_last_turn)))
            return false;
        task t = schedule_->take_due_task(now, which);
        if (!t)
            return false;
        out = release(t);
        w.taken = kind::scheduled_run;
        return w.ran_scheduled_last = true;
    }

    void add_load() noexcept {
        if (core_.load_.add() > core_.threads()) {
            auto lock = core_.workers_.lock();
            core_.make_up_for_lost_worker(lock);
        }
        core_.watch_for_stall();
    }

    service_core& core_;
    task_queue& tasks_;
    fifo_queue* const fifo_;
    scheduled_work* const schedule_;
};

void service_core::serve(service_worker& w) noexcept {
    call_hook(*this, on_thread_start_);
    work_until_dismissed(w);
    call_hook(*this, on_thread_stop_);
}

void service_core::work_until_dismissed(service_worker& w) noexcept {
    if (!w.first) // it may have been started for a queued task
        w.continuation_streak = worker_loop::longest_streak;
    worker_loop loop(*this);
    work(loop, w, release(w.first));
}

} // namespace sluice::detail
