#pragma once

#include "limiter/limiter_state.hpp"

namespace sluice::detail {

// Does whatever a limiter's state calls for: it grants free slots, begins permits, posts batches, and sets the alarm
// for the rate. Whoever changes the state holds a locked_call, and ends with dispatch() or follow_up().
//
// It keeps the limiter alive until the limiter has terminated, and no batch or locked_call remains.
class dispatcher final : private job_host {
public:
    using lock_type = limiter_state::lock_type;

    // The lock, for a call that may release it for a while, or end the limiter. It must be held again by the end.
    class locked_call : public lock_type {
    public:
        explicit locked_call(dispatcher& owner) noexcept : lock_type(owner.state.lock), owner_(owner) {
            ++owner_.calls_;
            if (!owner_.self_) [[unlikely]]
                owner_.self_ = owner_.state.parts.pin();
        }

        locked_call(const locked_call&) = delete;

        ~locked_call() {
            if (--owner_.calls_ == 0 && owner_.state.phase >= run_state::tidying) [[unlikely]]
                owner_.let_go(*this);
        }

    private:
        dispatcher& owner_;
    };

    // Throws std::invalid_argument naming the setting that is wrong.
    dispatcher(service_parts& parts, lane_set::client& batches, std::vector<limiter_target> targets,
               const limiter_options& settings);

    limiter_state state;

    std::shared_ptr<dispatcher> pin() noexcept { return {state.parts.pin(), this}; }

    // These take the lock, unless a loop_share can do without.
    verdict accept(task& t, offer_mode mode);
    void finish(limiter_run& run) noexcept;

    void hear_from(loop_share& share, bool has_failure) noexcept;

    // Calls `change(now)` under the lock, and then acts on it. With `adds_rate`, it first makes sure of a timer.
    void reconfigure(bool adds_rate, const std::function<void(time_point)>& change);

    // The rest need the lock, and those that are given it may release it for a while.

    void dispatch(locked_call& lock) noexcept {
        if (state.has_lent && !state.may_lend()) [[unlikely]]
            state.recall();
        if (state.slots.size() > 0 || !state.reservations.empty() || !state.disposals.is_at_rest() || rate_timer_ ||
            state.expected > 0 || state.lanes.guard_may_change() || state.parts.entrance.has_waiters())
            take_steps(lock);
    }
    // dispatch(), and then all else that follows when a task has left.
    void follow_up(locked_call& lock) noexcept;
    bool can_grant() noexcept { return state.slots.can_grant(grant_time()); }

private:
    // Rings when the rate allows the next start.
    struct rate_timer {
        rate_timer(std::shared_ptr<alarm_clock> timekeeper, std::function<void()> ring)
            : next_start(std::move(timekeeper), std::move(ring)) {}

        alarm next_start;
        time_point due = never;
        bool has_line_waiting = false; // a submitter in the waiting line lacks a slot
    };

    verdict admit(lock_type& lock, std::unique_ptr<limiter_entry>& entry, task& t, offer_mode mode, bool was_free,
                  time_point now);
    std::optional<verdict> lend(std::unique_ptr<limiter_entry>& entry, task& t, time_point now);
    void withdraw(job& j, errc why) noexcept override;
    void on_rate_alarm() noexcept;

    std::unique_ptr<rate_timer> make_rate_timer();
    void ring_by(time_point due) noexcept;

    // The time, if it may decide who gets a slot, or if one is about to be granted.
    time_point grant_time() noexcept {
        return rate_timer_ || state.slots.has_candidate() || !state.reservations.empty() ? state.read_clock() : never;
    }

    // Takes out one of the tasks that the breaker had let in before it opened. Returns false if there is none.
    bool refuse_queued_task(lock_type& lock) noexcept;
    void take_steps(locked_call& lock) noexcept;
    // Gives out a free slot. Returns false if there is none, or nobody for it.
    bool grant_slot(lock_type& lock, time_point now) noexcept;
    bool grant_slots(lock_type& lock) noexcept;
    bool has_reservation_due(time_point now) noexcept;
    void grant_reservation(lock_type& lock, time_point now) noexcept;
    void start_permit(lock_type& lock, closure& c, slot held, std::unique_ptr<limiter_entry> spent) noexcept;
    std::optional<std::size_t> lane_short_of_batches() noexcept;
    void set_rate_alarm() noexcept;
    // Releases the lock for good, and may destroy the limiter, if the executor has no batch.
    void let_go(lock_type& lock) noexcept;

    std::unique_ptr<rate_timer> rate_timer_; // null until it, or one of its keys, has a rate
    std::shared_ptr<service_parts> self_;
    bool is_refusing_ = false; // some thread is in refuse_queued_task()
    unsigned calls_ = 0;       // the locked_calls in progress
};

} // namespace sluice::detail
