#include "limiter/dispatcher.hpp"

#include "core/scope.hpp"
#include "limiter/permit_job.hpp"

#include <boost/polymorphic_cast.hpp>

namespace sluice::detail {

dispatcher::dispatcher(service_parts& parts, lane_set::client& batches, std::vector<limiter_target> targets,
                       const limiter_options& settings)
    : state(parts, *this, batches, std::move(targets), settings),
      rate_timer_(settings.rate || settings.rate_per_key ? make_rate_timer() : nullptr) {}

std::unique_ptr<dispatcher::rate_timer> dispatcher::make_rate_timer() {
    return std::make_unique<rate_timer>(state.parts.clock, [this] { on_rate_alarm(); });
}

verdict dispatcher::accept(task& t, offer_mode mode) {
    slot_table& slots = state.slots;
    auto entry = std::make_unique<limiter_entry>(t);
    const std::size_t home = state.loops && !is_permit(job_in(t)) ? state.loops->lane_of_this_thread() : no_lane;
    entry->lane = static_cast<std::uint32_t>(home);
    if (loop_share* const share = home == no_lane ? nullptr : state.loops->shares[home].get()) {
        if (const std::optional<verdict> v = share->accept(entry, t))
            return *v;
    }

    locked_call lock(*this); // the task may run, and destroy the limiter, before this returns
    time_point now = state.read_clock();
    if (home != no_lane && state.may_lend()) {
        if (const std::optional<verdict> v = lend(entry, t, now))
            return *v;
    }
    // If it cannot start, a spare slot may be what is in its way.
    const bool recalls = state.has_lent && !(slots.has_free_slot(now) && slots.key_may_start(job_in(t)));
    if (recalls)
        state.recall();
    else if (state.has_lent && !is_permit(job_in(t))) // it must not overtake those that are ready in a share
        state.loops->for_each(std::mem_fn(&loop_share::recall_ready));
    const bool was_free = slots.has_free_slot(now);
    // A slot may have been released, or the rate have allowed one, a moment ago. Those who wait come first.
    while (was_free && state.phase == run_state::running && !state.is_circuit_open() && grant_slot(lock, now))
        now = state.read_clock();
    const on_exit dispatching([&] { // also if the queue throws
        // Under load the task has only joined the queue, and whoever frees a slot will see to it.
        if (was_free || recalls || rate_timer_ || !state.lanes.holds_work())
            dispatch(lock);
    });
    if (state.phase != run_state::running)
        return verdict::shut_down;
    return admit(lock, entry, t, mode, was_free, now);
}

// `was_free` says whether a slot was free before those who wait had their turn.
inline verdict dispatcher::admit(lock_type& lock, std::unique_ptr<limiter_entry>& entry, task& t, offer_mode mode,
                                 bool was_free, time_point now) {
    slot_table& slots = state.slots;
    breaker_rule* const breaker = state.is_circuit_open() ? state.breaker() : nullptr;
    // A trial that waited for its own key would hold up every other. Those who could start have yet to be taken out.
    if (breaker && (!breaker->admits(now) || !slots.key_may_start(job_in(t)) || slots.can_grant(now)))
        return verdict::circuit_open;
    const std::uint64_t number = slots.accepted();
    if (is_permit(job_in(t))) {
        if (const std::optional<slot> held = was_free ? slots.begin_at_once(*job_in(t), now) : std::nullopt) {
            if (breaker)
                breaker->on_accepted(number, now);
            closure c = release(t);
            start_permit(lock, c, *held, std::move(entry));
            return verdict::accepted;
        }
    } else if (state.disposals.are_too_many(slots.limit(), slots.capacity())) {
        return verdict::queue_full;
    }
    const verdict v = slots.add(std::move(entry), t, *this, mode, now);
    if (breaker && v == verdict::accepted)
        breaker->on_accepted(number, now);
    if (rate_timer_ && lacks_room(v) && mode == offer_mode::may_line_up) {
        rate_timer_->has_line_waiting |= !slots.has_free_slot(now);
        if (const std::optional<std::string_view> key = key_of(job_in(t)))
            ring_by(slots.keys().next_start_of(*key));
    }
    return v;
}

std::optional<verdict> dispatcher::lend(std::unique_ptr<limiter_entry>& entry, task& t, time_point now) {
    const std::size_t lane = entry->lane;
    boost::intrusive_ptr<loop_share>& share = state.loops->shares[lane];
    if (!share)
        share = new loop_share(*this, lane, state.lanes.loop(lane));
    const std::optional<slot> lent = state.slots.lend(job_in(t), lane, share->spare_slots, now);
    if (!lent)
        return std::nullopt;
    state.has_lent = true;
    try {
        return share->accept(entry, t, *lent);
    } catch (...) {
        state.slots.release(*lent);
        throw;
    }
}

void dispatcher::hear_from(loop_share& share, bool has_failure) noexcept {
    locked_call lock(*this);
    share.trim();
    if (has_failure)
        state.learn_before_failure(&share);
    share.report_ends();
    follow_up(lock);
}

void dispatcher::withdraw(job& j, errc why) noexcept {
    state.parts.rules.on_left(j);
    locked_call lock(*this);
    state.recall();
    if (limiter_entry* entry = slot_table::find(j)) {
        state.remove(*entry);
        discard_dead(&j);
    }
    state.parts.tally.withdrawn(fate_of(why));
    follow_up(lock);
}

void dispatcher::finish(limiter_run& run) noexcept {
    if (run.share && run.share->advance(run, limiter_run::stage::over))
        return;
    state.parts.rules.shed_stale_tasks();
    locked_call lock(*this);
    state.advance(run, limiter_run::stage::over);
    follow_up(lock);
}

void dispatcher::reconfigure(bool adds_rate, const std::function<void(time_point)>& change) {
    const auto keep = state.parts.pin();
    state.parts.rules.shed_stale_tasks();
    locked_call lock(*this);
    if (adds_rate && !rate_timer_) {
        rate_timer_ = make_rate_timer();
        state.reads_clock = true;
    }
    const time_point now = state.read_clock();
    state.recall();
    const on_exit afterwards([&] { follow_up(lock); });
    change(now);
}

// A step may release the lock, so each is followed by a fresh look at everything.
void dispatcher::take_steps(locked_call& lock) noexcept {
    for (;;) {
        const bool may_begin = state.phase < run_state::stop;
        const bool may_grant = may_begin && !is_refusing_; // else whoever is refusing takes these steps afterwards
        if (may_grant && state.is_circuit_open() && refuse_queued_task(lock)) [[unlikely]]
            continue;
        if (may_grant && grant_slots(lock))
            continue;
        if (entry_line& permits = state.slots.ready_permits(); may_grant && !permits.empty()) {
            std::unique_ptr<limiter_entry> entry = state.slots.detach(permits.front());
            const slot held = entry->held();
            if (closure c = entry->work; state.begin(c, held))
                start_permit(lock, c, held, std::move(entry));
        } else if (const auto lane = lane_short_of_batches()) {
            state.lanes.post(lock, *lane);
        } else {
            const bool has_waiting =
                may_begin && (state.slots.waiting() > 0 || state.expected > 0 || state.parts.entrance.has_waiters());
            if (!state.lanes.update_guard(lock, has_waiting || state.disposals.expects_more()))
                break;
        }
    }
    if (rate_timer_)
        set_rate_alarm();
}

// The captures go where those of an expired task do.
bool dispatcher::refuse_queued_task(lock_type& lock) noexcept {
    const breaker_rule& breaker = *state.breaker();
    limiter_entry* const entry = state.slots.oldest_if(
        [&](const limiter_entry& queued) { return !queued.is_client && !breaker.is_trial(queued.sequence); });
    if (!entry)
        return false;
    if (closure c = state.remove(*entry); state.claim(c)) {
        const auto refuse = [&] {
            task refused = adopt(c);
            state.parts.entrance.withdraw(refused, fate::circuit_open, errc::circuit_open);
            state.parts.entrance.drop(std::move(refused), errc::circuit_open);
        };
        const scoped_value refusing(is_refusing_, true);
        state.disposals.expect(lock, std::cref(refuse));
    }
    return true;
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

// Returns whether it has released the lock.
inline bool dispatcher::grant_slots(lock_type& lock) noexcept {
    for (const time_point now = grant_time(); !has_reservation_due(now); state.slots.grant_next(now)) {
        if (!state.slots.can_grant(now))
            return false;
    }
    return grant_slot(lock, grant_time());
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

void dispatcher::start_permit(lock_type& lock, closure& c, slot held, std::unique_ptr<limiter_entry> spent) noexcept {
    auto* const wanted = boost::polymorphic_downcast<permit_job*>(job_in(c));
    state.activate(wanted->make_run(*this, std::move(spent)), c, held);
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
    const time_point now = state.read_clock();
    if (token_bucket* const rate = slots.rate())
        rate->set_awaited((has_claimant || state.parts.entrance.has_waiters()) && slots.rate_allows_at() != never, now);
    if (state.phase >= run_state::stop)
        return;
    if (has_claimant || timer.has_line_waiting)
        ring_by(slots.rate_allows_at());

    // A key may have woken only now. Idle keys are forgotten in batches.
    constexpr std::chrono::milliseconds batch{10};
    const time_point filled = slots.keys().next_filled();
    ring_by(slots.can_grant(now) && !is_refusing_ ? now : std::min(slots.keys().next_start(), later(filled, batch)));
}

void dispatcher::ring_by(time_point due) noexcept {
    if (due < rate_timer_->due)
        rate_timer_->next_start.set(rate_timer_->due = due, state.parts.self);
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
