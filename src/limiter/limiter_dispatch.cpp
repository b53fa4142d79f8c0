// How tasks get into a limiter, get their slots, begin and end.

#include "core/scope.hpp"
#include "limiter/limiter_core.hpp"
#include "limiter/permit_job.hpp"

namespace sluice::detail {

constexpr std::size_t few_disposals = 32;

verdict limiter_core::accept(task& t, offer_mode mode) {
    auto entry = std::make_unique<limiter_entry>(t);
    locked_call lock(*this); // the task may run, and destroy the limiter, before this returns
    time_point now = rate_time();
    const bool was_free = slots_.has_free_slot(now);
    // A slot may have been released, or the rate have allowed one, a moment ago. Those who wait come first.
    while (was_free && state_ == run_state::running && (slots_.can_grant(now) || has_reservation_due(now))) {
        grant_slot(lock, now);
        now = rate_time();
    }
    const on_exit dispatching([&] { // also if the queue throws
        // Under load the task has only joined the queue, and whoever frees a slot will see to it.
        if (was_free || rate_timer_ || !lanes_.holds_work())
            dispatch(lock);
    });
    if (state_ != run_state::running)
        return verdict::shut_down;
    if (const job* j = was_free ? job_in(t) : nullptr; j && j->is_permit()) {
        if (const std::optional<slot> held = slots_.begin_at_once(*j, now)) {
            closure c;
            release_into(c, t);
            start_permit(lock, c, *held);
            return verdict::accepted;
        }
    }
    if (has_too_many_disposals() && !(job_in(t) && job_in(t)->is_permit()))
        return verdict::queue_full;
    const verdict v = slots_.add(std::move(entry), t, *this, mode, now);
    if (rate_timer_ && lacks_room(v) && mode == offer_mode::may_line_up && !slots_.has_free_slot(now))
        rate_timer_->has_line_waiting = true;
    return v;
}

void limiter_core::withdraw(job& j, errc why) noexcept {
    parts_.entrance.overload().on_left(j);
    locked_call lock(*this);
    if (limiter_entry* entry = slot_table::find(j)) {
        slots_.remove(*entry);
        discard_dead(&j);
    }
    parts_.tally.withdrawn(fate_of(why));
    follow_up(lock);
}

bool limiter_core::has_unfinished() const noexcept {
    return slots_.accepted() > active_.completed() + parts_.tally.withdrawn() || settling_ > 0;
}

// If the executor is blocked, tasks would go on arriving, expiring and leaving their captures for it without bound.
bool limiter_core::has_too_many_disposals() const noexcept {
    return disposals_.size() > few_disposals &&
           excess(disposals_.size() - few_disposals, slots_.limit()) > slots_.capacity();
}

// They are for the first lane, unless it seems to be blocked.
bool limiter_core::wants_disposal_on(std::size_t lane) const noexcept {
    return disposals_.size() > (lane == 0 ? 0 : few_disposals / 2);
}

void limiter_core::replace(limiter_run& run, limiter_run& successor) noexcept {
    const lock_type lock(lock_);
    active_.replace(run, successor);
}

// The slot is not granted again from here, so that the next task usually finds this one's future settled.
void limiter_core::release_slot(limiter_run& run) noexcept {
    const lock_type lock(lock_);
    count_and_release(run);
    run.progress = limiter_run::stage::settling;
    ++settling_;
}

void limiter_core::finish(limiter_run& run) noexcept {
    parts_.entrance.shed_stale_tasks();
    locked_call lock(*this);
    end(run);
    follow_up(lock);
}

// A step may release the lock, so each is followed by a fresh look at everything.
void limiter_core::take_steps(locked_call& lock) noexcept {
    for (;;) {
        const bool may_begin = state_ < run_state::stop;
        if (may_begin && grant_slot(lock, rate_time()))
            continue;
        if (may_begin && !slots_.ready_permits().empty())
            begin_permit(lock);
        else if (const auto lane = lane_short_of_batches())
            lanes_.post(lock, *lane);
        else if (!lanes_.update_guard(lock, (may_begin && (slots_.waiting() > 0 || parts_.entrance.has_waiters())) ||
                                                disposals_.expects_more()))
            break;
    }
    if (rate_timer_)
        set_rate_alarm();
}

// Reservations and tasks take their turns in the order in which they came.
inline bool limiter_core::grant_slot(lock_type& lock, time_point now) noexcept {
    if (has_reservation_due(now))
        grant_reservation(lock, now);
    else if (slots_.can_grant(now))
        slots_.grant_next(now);
    else
        return false;
    return true;
}

inline bool limiter_core::has_reservation_due(time_point now) noexcept {
    return !reservations_.empty() && state_ == run_state::running && slots_.has_free_slot(now) &&
           !slots_.has_candidate_before(reservations_.front().sequence);
}

void limiter_core::begin_permit(lock_type& lock) noexcept {
    limiter_entry& first = slots_.ready_permits().front();
    const slot held = first.held;
    if (closure c; begin(first, c))
        start_permit(lock, c, held);
}

void limiter_core::start_permit(lock_type& lock, closure& c, slot held) noexcept {
    auto* const wanted = static_cast<permit_job*>(c.as<job*>());
    active_.add(wanted->make_run(*this), c, held);
    lock.unlock();
    boost::intrusive_ptr(wanted, false)->begin();
    lock.lock();
}

inline std::optional<std::size_t> limiter_core::lane_short_of_batches() noexcept {
    for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
        const std::size_t wanted = std::max<std::size_t>(slots_.ready(lane).size(), wants_disposal_on(lane));
        if (lanes_.pending(lane) < wanted && lanes_.is_open())
            return lane;
    }
    return std::nullopt;
}

void limiter_core::set_rate_alarm() noexcept {
    rate_timer& timer = *rate_timer_;
    const bool is_wanted =
        state_ < run_state::stop && (slots_.has_candidate() || !reservations_.empty() || timer.has_line_waiting);
    // Those in the waiting line are offered again only after this, and so still count.
    const bool has_others = !reservations_.empty() || parts_.entrance.has_waiters();
    slots_.rate().set_awaited((slots_.has_candidate() || has_others) && slots_.rate_allows_at() != never, rate_time());
    if (const time_point due = is_wanted ? slots_.rate_allows_at() : never; due < timer.due)
        timer.next_start.set(timer.due = due, weak_from_this());
}

void limiter_core::on_rate_alarm() noexcept {
    parts_.entrance.shed_stale_tasks();
    locked_call lock(*this);
    rate_timer_->due = never;
    rate_timer_->has_line_waiting = false;
    follow_up(lock);
}

void limiter_core::follow_up(locked_call& lock) noexcept {
    {
        // An executor that destroys what it is given comes back here for each task or permit in the queue. Past a few
        // levels, the dispatch() further out is left to see to the rest, so that the stack does not overflow.
        constexpr unsigned deepest = 8;
        static constinit thread_local const limiter_core* dispatching = nullptr;
        static constinit thread_local unsigned depth = 0;
        const scoped_value deeper(depth, dispatching == this ? depth + 1 : 0);
        const scoped_value here(dispatching, this);
        if (depth < deepest)
            dispatch(lock);
    }
    // Whoever joins the waiting line, or shuts the limiter down, takes the lock afterwards and sees this change.
    if (state_ == run_state::running && !idle_event_ && !parts_.entrance.has_waiters())
        return;
    job_ptr idle = idle_event_ && is_idle() ? std::move(idle_event_) : nullptr;
    lock.unlock();
    parts_.entrance.made_room();
    parts_.control.reconsider();
    if (idle)
        signal(*std::exchange(idle, nullptr));
    lock.lock();
}

} // namespace sluice::detail
