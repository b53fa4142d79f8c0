#include "limiter/dispatcher.hpp"

#include "core/scope.hpp"
#include "limiter/permit_job.hpp"

#include <boost/polymorphic_cast.hpp>

namespace sluice::detail {

dispatcher::dispatcher(service_parts& parts, lane_set::client& batches, std::vector<limiter_target> targets,
                       const limiter_options& settings)
    : state(parts, *this, batches, std::move(targets), settings),
      rate_timer_(settings.rate ? std::make_unique<rate_timer>(parts.clock, [this] { on_rate_alarm(); }) : nullptr) {}

verdict dispatcher::accept(task& t, offer_mode mode) {
    slot_table& slots = state.slots;
    auto entry = std::make_unique<limiter_entry>(t);
    locked_call lock(*this); // the task may run, and destroy the limiter, before this returns
    time_point now = rate_time();
    const bool was_free = slots.has_free_slot(now);
    // A slot may have been released, or the rate have allowed one, a moment ago. Those who wait come first.
    while (was_free && state.phase == run_state::running && grant_slot(lock, now))
        now = rate_time();
    const on_exit dispatching([&] { // also if the queue throws
        // Under load the task has only joined the queue, and whoever frees a slot will see to it.
        if (was_free || rate_timer_ || !state.lanes.holds_work())
            dispatch(lock);
    });
    if (state.phase != run_state::running)
        return verdict::shut_down;
    if (is_permit(job_in(t))) {
        if (const std::optional<slot> held = was_free ? slots.begin_at_once(*job_in(t), now) : std::nullopt) {
            closure c = release(t);
            start_permit(lock, c, *held);
            return verdict::accepted;
        }
    } else if (state.disposals.are_too_many(slots.limit(), slots.capacity())) {
        return verdict::queue_full;
    }
    const verdict v = slots.add(std::move(entry), t, *this, mode, now);
    if (rate_timer_ && lacks_room(v) && mode == offer_mode::may_line_up && !slots.has_free_slot(now))
        rate_timer_->has_line_waiting = true;
    return v;
}

void dispatcher::withdraw(job& j, errc why) noexcept {
    state.parts.rules.on_left(j);
    locked_call lock(*this);
    if (limiter_entry* entry = slot_table::find(j)) {
        state.slots.remove(*entry);
        discard_dead(&j);
    }
    state.parts.tally.withdrawn(fate_of(why));
    follow_up(lock);
}

void dispatcher::finish(limiter_run& run) noexcept {
    state.parts.rules.shed_stale_tasks();
    locked_call lock(*this);
    state.advance(run, limiter_run::stage::over);
    follow_up(lock);
}

void dispatcher::set_limit(std::size_t limit) noexcept {
    const auto keep = state.parts.pin();
    state.parts.rules.shed_stale_tasks();
    locked_call lock(*this);
    state.slots.set_limit(limit);
    follow_up(lock);
}

// A step may release the lock, so each is followed by a fresh look at everything.
void dispatcher::take_steps(locked_call& lock) noexcept {
    for (;;) {
        const bool may_begin = state.phase < run_state::stop;
        if (may_begin && grant_slot(lock, rate_time()))
            continue;
        if (entry_line& permits = state.slots.ready_permits(); may_begin && !permits.empty()) {
            const slot held = permits.front().held;
            if (closure c; state.begin(permits.front(), c))
                start_permit(lock, c, held);
        } else if (const auto lane = lane_short_of_batches()) {
            state.lanes.post(lock, *lane);
        } else {
            const bool has_waiting = may_begin && (state.slots.waiting() > 0 || state.parts.entrance.has_waiters());
            if (!state.lanes.update_guard(lock, has_waiting || state.disposals.expects_more()))
                break;
        }
    }
    if (rate_timer_)
        set_rate_alarm();
}

// Reservations and tasks take their turns in the order in which they came.
BOOST_FORCEINLINE bool dispatcher::grant_slot(lock_type& lock, time_point now) noexcept {
    if (has_reservation_due(now))
        grant_reservation(lock, now);
    else if (state.slots.can_grant(now))
        state.slots.grant_next(now);
    else
        return false;
    return true;
}

inline bool dispatcher::has_reservation_due(time_point now) noexcept {
    return !state.reservations.empty() && state.phase == run_state::running && state.slots.has_free_slot(now) &&
           !state.slots.has_candidate_before(state.reservations.front().sequence);
}

void dispatcher::grant_reservation(lock_type& lock, time_point now) noexcept {
    { // if the wait has just been cancelled, the reservation's destructor takes the lock
        const auto j = state.reservations.remove(state.reservations.front());
        reservation held(j->limiter, state.slots.take_slot(now).lane);
        ++state.reserved;
        lock.unlock();
        if (j->start()) {
            j->store(std::move(held));
            j->finish();
        }
    }
    lock.lock();
}

void dispatcher::start_permit(lock_type& lock, closure& c, slot held) noexcept {
    auto* const wanted = boost::polymorphic_downcast<permit_job*>(job_in(c));
    state.activate(wanted->make_run(*this), c, held);
    lock.unlock();
    boost::intrusive_ptr(wanted, false)->begin();
    lock.lock();
}

inline std::optional<std::size_t> dispatcher::lane_short_of_batches() noexcept {
    for (std::size_t lane = 0; lane < state.lanes.size(); ++lane) {
        const std::size_t wanted = std::max<std::size_t>(state.slots.ready(lane).size(), state.disposals.are_for(lane));
        if (state.lanes.pending(lane) < wanted && state.lanes.is_open())
            return lane;
    }
    return std::nullopt;
}

void dispatcher::set_rate_alarm() noexcept {
    slot_table& slots = state.slots;
    rate_timer& timer = *rate_timer_;
    const bool has_claimant = slots.has_candidate() || !state.reservations.empty();
    // Those in the waiting line are offered again only after this, and so still count.
    slots.rate().set_awaited((has_claimant || state.parts.entrance.has_waiters()) && slots.rate_allows_at() != never,
                             rate_time());
    const bool is_wanted = state.phase < run_state::stop && (has_claimant || timer.has_line_waiting);
    if (const time_point due = is_wanted ? slots.rate_allows_at() : never; due < timer.due)
        timer.next_start.set(timer.due = due, state.parts.self);
}

void dispatcher::on_rate_alarm() noexcept {
    state.parts.rules.shed_stale_tasks();
    locked_call lock(*this);
    rate_timer_->due = never;
    rate_timer_->has_line_waiting = false;
    follow_up(lock);
}

void dispatcher::follow_up(locked_call& lock) noexcept {
    {
        // An executor that destroys what it is given comes back here for each task or permit in the queue. Past a few
        // levels, the dispatch() further out is left to see to the rest, so that the stack does not overflow.
        constexpr unsigned deepest = 8;
        static constinit thread_local const dispatcher* dispatching = nullptr;
        static constinit thread_local unsigned depth = 0;
        const scoped_value deeper(depth, dispatching == this ? depth + 1 : 0);
        const scoped_value here(dispatching, this);
        if (depth < deepest)
            dispatch(lock);
    }
    // Whoever joins the waiting line, or shuts the limiter down, takes the lock afterwards and sees this change.
    if (state.phase == run_state::running && !state.idle_event && !state.parts.entrance.has_waiters())
        return;
    job_ptr idle = state.idle_event && state.is_idle() ? std::move(state.idle_event) : nullptr;
    lock.unlock();
    state.parts.entrance.made_room();
    state.parts.control.reconsider();
    if (idle)
        signal(*std::exchange(idle, nullptr));
    lock.lock();
}

void dispatcher::let_go(lock_type& lock) noexcept {
    const std::shared_ptr<service_parts> last = state.lanes.has_batches() ? nullptr : std::move(self_);
    lock.unlock();
}

} // namespace sluice::detail
