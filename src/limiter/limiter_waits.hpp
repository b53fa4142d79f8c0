#pragma once

#include "limiter/dispatcher.hpp"

namespace sluice::detail {

// A wait for a limiter could never end inside one of its tasks, or on the only thread that could run them.
class limiter_waits final : public service_waits {
public:
    explicit limiter_waits(dispatcher& limiter) noexcept : limiter_(limiter) {}

private:
    // Once it returns, all that the calling thread has been lent is in the limiter's own lists.
    void recall(dispatcher::locked_call& lock) const noexcept {
        if (limiter_.state.has_lent) {
            limiter_.state.recall();
            limiter_.dispatch(lock);
        }
    }

    // Whether only the calling thread can run the limiter's tasks. It needs the lock.
    bool runs_every_task() const noexcept {
        return limiter_.state.lanes.size() == 1 && limiter_.state.lanes.is_only_thread(0);
    }

    void refuse_own_thread(const char* call, goal g) const override {
        if (g == goal::termination_or_timeout)
            return;
        limiter_state& s = limiter_.state;
        if (inside_task::count(limiter_) > 0)
            throw_error(errc::would_deadlock, call + (" in a task of limiter " + in_quotes(s.parts.name())));
        dispatcher::locked_call lock(limiter_);
        recall(lock);
        const bool awaits_backlog = g == goal::termination && s.intakes > 0 && s.phase < run_state::stop;
        for (std::size_t lane = 0; lane < s.lanes.size(); ++lane) {
            const auto runs_here = [&](const limiter_run& run) {
                return run.held.lane == lane && !is_permit(run.task);
            };
            if (s.lanes.is_only_thread(lane) &&
                (awaits_backlog || s.expected > 0 || s.slots.waiting() > 0 || !s.slots.ready(lane).empty() ||
                 std::ranges::any_of(s.active, runs_here) || (lane == 0 && !s.disposals.empty())))
                throw_error(errc::would_deadlock,
                            call + (" on the only thread of limiter " + in_quotes(s.parts.name())));
        }
    }

    bool needs_this_thread(const job& j) noexcept override {
        limiter_state& s = limiter_.state;
        dispatcher::locked_call lock(limiter_);
        if (s.loops && s.loops->lane_of_this_thread() != no_lane)
            recall(lock);
        if (const limiter_entry* entry = j.is_at(&s.host) ? slot_table::find(j) : nullptr) {
            if (entry->has_slot)
                return s.lanes.is_only_thread(entry->lane);
            const bool holds_every_slot = inside_task::count(limiter_) >= s.slots.limit();
            return runs_every_task() ||
                   (holds_every_slot && !(j.settings.details() && j.settings.details()->has_deadline()));
        }
        for (std::size_t lane = 0; j.is_coroutine() && lane < s.lanes.size(); ++lane) {
            const auto is_here = [&](const limiter_run& run) { return run.task == &j && run.held.lane == lane; };
            if (s.lanes.is_only_thread(lane) && std::ranges::any_of(s.active, is_here))
                return true;
        }
        return false;
    }

    bool is_only_thread() noexcept override {
        const std::lock_guard lock(limiter_.state.lock);
        return runs_every_task();
    }

    void wait_idle() override {
        limiter_state& s = limiter_.state;
        job_ptr idle;
        {
            dispatcher::locked_call lock(limiter_);
            if (!s.has_lent && s.is_idle())
                return;
            if (!s.idle_event)
                s.idle_event = new job;
            idle = s.idle_event;
            limiter_.follow_up(lock); // nothing is lent while there is that event
        }
        wait_for(*idle, milestone::settled);
    }

    void expect_task() noexcept override {
        dispatcher::locked_call lock(limiter_);
        ++limiter_.state.expected;
        limiter_.dispatch(lock);
    }

    void stop_expecting_task() noexcept override {
        dispatcher::locked_call lock(limiter_);
        --limiter_.state.expected;
        limiter_.follow_up(lock);
    }

    // A service that has terminated would never run the handler of its limiter's drain, nor would a stopped pool.
    boost::asio::any_io_executor handler_executor() const override {
        const limiter_state& s = limiter_.state;
        return s.is_on_service || s.watch->has_ended() ? boost::asio::any_io_executor() : s.executor(0);
    }

    dispatcher& limiter_;
};

} // namespace sluice::detail
