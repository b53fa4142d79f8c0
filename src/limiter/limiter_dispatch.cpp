// How tasks get into a limiter, get their slots, begin and end.

#include "core/scope.hpp"
#include "limiter/limiter_core.hpp"
#include "limiter/permit_job.hpp"
#include "queue/task_queue.hpp"

namespace sluice::detail {

verdict limiter_core::accept(task& t, offer_mode mode) {
    auto entry = std::make_unique<limiter_entry>(t);
    std::shared_ptr<limiter_core> keep; // the task may run, and destroy the limiter, before this returns
    lock_type lock(lock_);
    time_point now = rate_time();
    const bool was_free = slots_.has_free_slot(now);
    // A slot may have been released, or the rate have allowed one, a moment ago. Those who wait come first.
    while (was_free && state_ == run_state::running && (slots_.can_grant(now) || has_reservation_due(now))) {
        keep = shared_from_this();
        grant_slot(lock, now);
        now = rate_time();
    }
    const on_exit dispatching([&] { // also if the queue throws
        // Under load the task has only joined the queue, and whoever frees a slot will see to it.
        if (was_free || rate_timer_ || !lanes_.holds_work()) {
            keep = shared_from_this();
            dispatch(lock);
        }
    });
    if (state_ != run_state::running)
        return verdict::shut_down;
    const verdict v = slots_.add(std::move(entry), t, *this, mode, now);
    if (rate_timer_ && lacks_room(v) && mode == offer_mode::may_line_up && !slots_.has_free_slot(now))
        rate_timer_->has_line_waiting = true;
    return v;
}

void limiter_core::withdraw(job& j, errc why) noexcept {
    const auto keep = shared_from_this();
    lock_type lock(lock_);
    if (limiter_entry* entry = slot_table::find(j)) {
        slots_.remove(*entry);
        discard_dead(&j);
    }
    parts_.tally.withdrawn(fate_of(why));
    follow_up(std::move(lock));
}

bool limiter_core::has_unfinished() const noexcept {
    return slots_.accepted() > active_.completed() + parts_.tally.withdrawn() || settling_ > 0;
}

// Fails for a job that has just been cancelled, whose withdraw() is on its way and will count it.
bool limiter_core::claim(closure& c) noexcept {
    job* const j = job_in(c);
    if (!j || j->claim(*this))
        return true;
    discard_dead(j); // not the last reference: the canceller has one
    return false;
}

bool limiter_core::begin(limiter_entry& entry, closure& out) noexcept {
    const slot held = entry.held;
    out = slots_.begin(entry);
    if (claim(out))
        return true;
    slots_.release(held);
    return false;
}

boost::asio::any_io_executor limiter_core::replace(limiter_run& run, limiter_run& successor) noexcept {
    const lock_type lock(lock_);
    active_.replace(run, successor);
    return lanes_.executor(successor.about.held.lane);
}

void limiter_core::count_and_release(limiter_run& run) noexcept {
    active_.remove(run);
    slots_.release(run.about.held);
    if (run.skipped_for)
        parts_.tally.withdrawn(*run.skipped_for);
}

// The slot is not granted again from here, so that the next task usually finds this one's future settled.
void limiter_core::release_slot(limiter_run& run) noexcept {
    const lock_type lock(lock_);
    count_and_release(run);
    run.progress = limiter_run::stage::settling;
    ++settling_;
}

void limiter_core::end(limiter_run& run) noexcept {
    if (run.progress == limiter_run::stage::holds_slot)
        count_and_release(run);
    settling_ -= run.progress == limiter_run::stage::settling;
    run.progress = limiter_run::stage::over;
}

void limiter_core::finish(limiter_run& run) noexcept {
    parts_.entrance.shed_stale_tasks();
    lock_type lock(lock_);
    end(run);
    follow_up(std::move(lock));
}

// A step may release the lock, so each is followed by a fresh look at everything.
void limiter_core::dispatch(lock_type& lock) noexcept {
    for (;;) {
        const bool may_begin = state_ < run_state::stop;
        if (may_begin && grant_slot(lock, rate_time()))
            continue;
        if (may_begin && !slots_.ready_permits().empty())
            begin_permit(lock);
        else if (const auto lane = lane_short_of_batches())
            post_batch(lock, *lane);
        else if (!lanes_.update_guard(lock, (may_begin && slots_.waiting() > 0) || disposals_.expects_more()))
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
    if (closure c{}; begin(first, c)) {
        auto* const wanted = static_cast<permit_job*>(c.as<job*>());
        active_.add(wanted->make_run(*this), c, held);
        lock.unlock();
        boost::intrusive_ptr(wanted, false)->begin();
        lock.lock();
    }
}

inline std::optional<std::size_t> limiter_core::lane_short_of_batches() noexcept {
    for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
        const std::size_t wanted = std::max<std::size_t>(slots_.ready(lane).size(), lane == 0 && !disposals_.empty());
        if (lanes_.pending(lane) < wanted && lanes_.is_open())
            return lane;
    }
    return std::nullopt;
}

void limiter_core::post_batch(lock_type& lock, std::size_t lane) noexcept {
    if (!self_) // a drain leaves captures to destroy after the limiter has terminated
        self_ = shared_from_this();
    lanes_.post(lock, lane);
}

void limiter_core::set_rate_alarm() noexcept {
    rate_timer& timer = *rate_timer_;
    const bool is_wanted =
        state_ < run_state::stop && (slots_.has_candidate() || !reservations_.empty() || timer.has_line_waiting);
    if (const time_point due = is_wanted ? slots_.rate_allows_at() : never; due < timer.due)
        timer.next_start.set(timer.due = due, weak_from_this());
}

void limiter_core::on_rate_alarm() noexcept {
    parts_.entrance.shed_stale_tasks();
    lock_type lock(lock_);
    rate_timer_->due = never;
    rate_timer_->has_line_waiting = false;
    follow_up(std::move(lock));
}

void limiter_core::follow_up(lock_type lock) noexcept {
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
    const job_ptr idle = idle_event_ && is_idle() ? std::move(idle_event_) : nullptr;
    if (state_ >= run_state::tidying && !lanes_.has_batches())
        self_.reset(); // not the last reference
    lock.unlock();
    parts_.entrance.made_room();
    parts_.control.reconsider();
    if (idle)
        signal(*idle);
}

} // namespace sluice::detail
