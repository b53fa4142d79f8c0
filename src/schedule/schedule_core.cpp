#include "schedule/schedule_core.hpp"

#include "core/report.hpp"
#include "core/scope.hpp"
#include "schedule/rhythm.hpp"

#include <boost/polymorphic_cast.hpp>

namespace sluice::detail {

void schedule_core::add(scheduled_job& j, start_time first_run) {
    inherit_context(j);
    const bool is_cron = j.beat.counts == rhythm::kind::by_cron;
    j.is_on_wall_clock = is_cron || first_run.from_ == start_time::origin::system_epoch;
    j.due = first_run.from_ == start_time::origin::now
                ? later(now(), std::max<std::chrono::nanoseconds>(first_run.offset_, {}))
                : later(time_point(), first_run.offset_);
    j.schedule = shared_from_this();
    if (!j.outcome.failures())
        j.outcome.prefer_failures(failures_.get());
    lock_type lock(lock_);
    if (j.is_on_wall_clock) {
        follow_wall_clock(lock);
        j.era = agenda_.era();
    }
    if (is_cron) {
        j.due = agenda_.wall_time();
        plan_on_wall_clock(lock, j);
    }
    if (closed_ || !has_executor_) {
        ++refused_;
        const bool is_closed = closed_;
        lock.unlock();
        if (is_closed)
            refuse();
        return j.lose_executor();
    }
    agenda_.admit(j);
    j.rank = next_rank();
    intrusive_ptr_add_ref(&j);
    j.attach(j); // nobody else has the job yet, so this cannot wake it
    insert(j);
    const bool changes_plan = sets_the_plan(j);
    lock.unlock();
    if (changes_plan)
        replan();
}

// A job on the wall clock may be the reason why that is read each minute, even if it is not the first.
bool schedule_core::sets_the_plan(const scheduled_job& j) const noexcept {
    return j.is_on_wall_clock || agenda_.first(true) == &j;
}

bool schedule_core::insert(scheduled_job& j) noexcept {
    if (!j.enter(*this))
        return false;
    agenda_.insert(j);
    entered_.add();
    derive();
    return true;
}

void schedule_core::erase(scheduled_job& j) noexcept {
    agenda_.erase(j);
    derive();
}

void schedule_core::derive() noexcept {
    series_.set(agenda_.series());
    waiting_.set(agenda_.size());
    first_one_shot_.store(agenda_.next_visit(false), std::memory_order_release);
    first_periodic_.store(agenda_.next_visit(true), std::memory_order_release);
}

time_point schedule_core::first_due_time(bool with_periodic) const noexcept {
    return std::min(first_one_shot_.load(), with_periodic ? first_periodic_.load() : never);
}

// A job that has left the agenda without being taken was cancelled, so the counters add up at every moment.
statistics schedule_core::stats() const noexcept {
    const std::lock_guard lock(lock_);
    statistics s;
    s.failed = tally_.failed;
    s.completed = tally_.completed;
    const std::uint64_t skipped = tally_.skipped;
    s.active = excess(runs_taken_, s.completed + skipped);
    s.queued = agenda_.size();
    s.cancelled = entered_.get() - s.queued - runs_taken_ + skipped;
    s.rejected = refused_;
    s.submitted = entered_.get() + refused_;
    return s;
}

std::chrono::nanoseconds schedule_core::time_left(const scheduled_job& j) const noexcept {
    const std::lock_guard lock(lock_);
    return between(now_for(j), j.due);
}

time_point schedule_core::now_for(const scheduled_job& j) const noexcept {
    return j.is_on_wall_clock ? read_clocks().wall : now();
}

void schedule_core::follow_wall_clock() noexcept {
    lock_type lock(lock_);
    follow_wall_clock(lock);
}

void schedule_core::follow_wall_clock(lock_type& lock) noexcept {
    const bool has_jumped = agenda_.note(read_clocks());
    derive();
    if (!has_jumped || !agenda_.has_wall_jobs())
        return;
    lock.unlock();
    std::vector<boost::intrusive_ptr<scheduled_job>> series;
    persist(name_, [&] {
        const lock_type again(lock_);
        series.reserve(agenda_.series());
        agenda_.for_each([&](scheduled_job& j) {
            if (j.is_on_wall_clock && has_timetable(j.beat))
                series.emplace_back(&j);
        });
    });
    for (auto& j : series)
        restart_after_jump(*std::exchange(j, nullptr));
    lock.lock();
}

// A job that is taken meanwhile is restarted when its run ends. If the clock jumps again, the thread that sees that
// restarts the job instead.
void schedule_core::restart_after_jump(scheduled_job& j) noexcept {
    lock_type lock(lock_);
    const std::uint32_t era = agenda_.era();
    if (!j.is_in_timetable())
        return;
    const time_point wall = agenda_.wall_time();
    time_point due = j.due;
    const bool awaits_given_time = j.beat.counts == rhythm::kind::from_due && !j.has_run && due > wall;
    lock.unlock();
    try {
        due = awaits_given_time ? due : due_after_jump(j, due, wall);
    } catch (...) {
        report(std::current_exception());
        j.cancel(errc::cancelled, false);
        return;
    }
    lock.lock();
    if (!j.is_in_timetable() || j.era == era || agenda_.era() != era)
        return;
    agenda_.erase(j);
    j.due = due;
    j.era = era;
    agenda_.insert(j);
    derive();
}

// Moves on the due time of a job that is outside the agenda. The lock is released, since a time zone is user code.
void schedule_core::plan_on_wall_clock(lock_type& lock, scheduled_job& j) {
    for (;;) {
        follow_wall_clock(lock);
        const std::uint32_t era = agenda_.era();
        const time_point wall = agenda_.wall_time();
        lock.unlock();
        time_point due = next_in_timetable(j, j.due);
        if (j.era != era)
            due = due_after_jump(j, due, wall);
        lock.lock();
        if (agenda_.era() == era) {
            j.due = due;
            j.era = era;
            return;
        }
    }
}

// Returns false if the job's time zone has failed.
bool schedule_core::plan_next_run(lock_type& lock, scheduled_job& j) noexcept {
    if (!j.is_on_wall_clock) {
        j.due = next_due(j.beat, j.due, now());
        return true;
    }
    try {
        plan_on_wall_clock(lock, j);
        return true;
    } catch (...) {
        report(std::current_exception());
    }
    lock.lock();
    return false;
}

std::optional<std::pair<time_point, std::uint64_t>> schedule_core::peek() const noexcept {
    const std::lock_guard lock(lock_);
    const scheduled_job* j = agenda_.first(true);
    return j ? std::optional(std::pair(first_due_time(true), j->rank)) : std::nullopt;
}

void schedule_core::withdraw(job& cancelled, errc) noexcept {
    auto& j = boost::polymorphic_downcast<scheduled_job&>(cancelled);
    lock_type lock(lock_);
    if (!j.is_in_timetable()) // a thread has met it since the cancel, or is cancelling many
        return;
    const bool changes_plan = sets_the_plan(j);
    erase(j);
    lock.unlock();
    if (changes_plan)
        replan();
}

void schedule_core::on_finished(scheduled_job& j) noexcept {
    lock_type lock(lock_);
    BOOST_ASSERT(!j.is_in_timetable());
    j.scheduled_job::hook::unlink();
    if (j.is_periodic()) {
        agenda_.dismiss(j);
        derive();
    }
    if (awaiting_ > 0)
        job_finished_.notify_all();
    signal_if_over(lock);
}

schedule_core::due_run schedule_core::take(scheduled_job& j) noexcept {
    erase(j);
    due_run r{nullptr, agenda_.steady_due(j), std::nullopt};
    if (waiting_.get() > 0)
        r.next = first_due_time(true);
    if (j.claim(*this)) {
        if (j.is_periodic())
            begin_period(j, r.due);
        ++runs_taken_;
        taken_.push_back(j);
        r.job = &j;
    }
    return r;
}

void schedule_core::begin_period(scheduled_job& j, time_point steady_due) noexcept {
    j.has_run = true;
    if (j.is_on_wall_clock && has_timetable(j.beat)) {
        j.due = nominal_time(j.beat, j.due, agenda_.wall_time());
    } else {
        agenda_.move_to_steady_clock(j);
        j.due = nominal_time(j.beat, steady_due, now());
    }
}

// The wall clock is read after `now`. So a job on it that is due by `now` is due by that clock too, and never early.
schedule_core::due_run schedule_core::take_due(time_point now, bool with_periodic) noexcept {
    lock_type lock(lock_);
    if (agenda_.has_wall_jobs())
        follow_wall_clock(lock);
    while (scheduled_job* j = agenda_.first(with_periodic)) {
        if (const time_point due = agenda_.steady_due(*j); due > now || due == never)
            return {nullptr, {}, due};
        if (due_run r = take(*j); r.job)
            return r;
    }
    return {};
}

void schedule_core::run(scheduled_job& j, const boost::asio::any_io_executor* executor) noexcept {
    const task_context context = stops_.context(task_frame::current_runner());
    counting_observer observer(tally_, executor);
    run_job(j, &context, observer);
}

void schedule_core::run_nested(scheduled_job& j, time_point) noexcept {
    run(j, nullptr);
}

bool schedule_core::repeat(scheduled_job& j, const std::exception_ptr& error, bool is_reported) noexcept {
    if (error && (j.is_periodic() || reports_one_shots_)) {
        j.outcome.mark_read();
        if (!is_reported)
            report(error);
    }
    if (!j.is_periodic() || (error && j.beat.options.on_failure == on_failure::stop))
        return false;
    lock_type lock(lock_);
    const bool goes_on = plan_next_run(lock, j) && repeats_ && insert(j);
    if (goes_on) {
        j.scheduled_job::hook::unlink();
        if (awaiting_ > 0)
            job_finished_.notify_all();
    }
    const bool changes_plan = sets_the_plan(j);
    const errc why = reason_to_cancel();
    lock.unlock();
    if (!goes_on)
        j.cancel(why, false);
    else if (changes_plan)
        replan();
    return goes_on;
}

bool schedule_core::may_help() const noexcept {
    return task_frame::any([this](const job& held) {
        const auto* scheduled = dynamic_cast<const scheduled_job*>(&held);
        return scheduled && scheduled->schedule.get() == this && !held.reached(milestone::decided) &&
               !held.is_coroutine();
    });
}

time_point schedule_core::runnable_at(const scheduled_job& j) const noexcept {
    if (in_serial_executor() || !may_help())
        return never;
    const std::lock_guard lock(lock_);
    if (!j.is_in_timetable())
        return never;
    if (j.due <= now_for(j))
        return time_point::min();
    if (!runs_in_real_time() || j.due == never)
        return never;
    if (!j.is_on_wall_clock)
        return j.due;
    const wall_reading reading = read_clocks();
    return std::min(reading.to_steady(j.due), reading.stale_at);
}

void schedule_core::run_for_waiter(scheduled_job& j) noexcept {
    lock_type lock(lock_);
    if (j.is_on_wall_clock)
        follow_wall_clock(lock);
    // Another thread may have run it meanwhile, or the wall clock may have been set back.
    if (!j.is_in_timetable() || j.due > (j.is_on_wall_clock ? agenda_.wall_time() : now()))
        return;
    const due_run r = take(j);
    lock.unlock();
    replan();
    if (r.job)
        run_nested(*r.job, r.due);
}

// All of them leave the agenda before the lock is first released, so that none can start.
template <class Predicate>
void schedule_core::cancel_waiting_if(lock_type& lock, Predicate is_doomed) noexcept {
    job_list doomed; // guarded by the lock too, since a job that finishes unlinks itself
    agenda_.for_each([&](scheduled_job& j) {
        if (is_doomed(j))
            doomed.push_back(j);
    });
    if (doomed.empty())
        return;
    for (scheduled_job& j : doomed)
        erase(j);
    for (const errc why = reason_to_cancel(); !doomed.empty();) {
        job_ptr j(&doomed.front());
        doomed.pop_front();
        lock.unlock();
        std::exchange(j, nullptr)->cancel(why, false);
        lock.lock();
    }
    lock.unlock();
    replan();
    lock.lock();
}

std::size_t schedule_core::close(survivors keep) noexcept {
    const wall_reading time = read_clocks();
    lock_type lock(lock_);
    closed_ = true;
    repeats_ = keep.periodic && !sealed_;
    sealed_ = sealed_ || !keep.due;
    std::size_t one_shots = 0;
    cancel_waiting_if(lock, [&](const scheduled_job& j) {
        const bool is_due = j.due <= (j.is_on_wall_clock ? time.wall : time.steady);
        if (j.is_periodic())
            return !keep.periodic && !(is_due && keep.due_run);
        const bool survives = is_due ? keep.due : keep.delayed;
        one_shots += survives ? 0 : 1;
        return !survives;
    });
    signal_if_over(lock);
    return one_shots;
}

void schedule_core::lose_executor() noexcept {
    lock_type lock(lock_);
    has_executor_ = repeats_ = false;
    cancel_waiting_if(lock, [](const scheduled_job&) { return true; });
    lock.unlock();
    std::vector<job_ptr> running;
    persist(name_, [&] {
        const lock_type again(lock_);
        running.reserve(taken_.size());
        for (scheduled_job& j : taken_)
            running.emplace_back(&j);
    });
    for (const job_ptr& j : running)
        j->lose_executor();
}

// Returns whether the calling thread is inside one of the jobs. Two jobs that both wait must not wait for each other.
bool schedule_core::begin_awaiting() noexcept {
    ++awaiting_;
    bool is_in_own_job = false;
    for (scheduled_job& j : taken_) {
        if (task_frame::holds(j))
            is_in_own_job = j.awaits_the_others = true;
    }
    job_finished_.notify_all();
    return is_in_own_job;
}

// A job that is being waited for may schedule another, so this goes round until it finds none.
void schedule_core::cancel_and_wait() {
    const bool holds_up_coroutines = is_only_thread();
    lock_type lock(lock_);
    const bool is_in_own_job = begin_awaiting();
    const auto is_awaited = [&](const scheduled_job& j) { return !(is_in_own_job && j.awaits_the_others); };
    const auto is_stuck = [&](const scheduled_job& j) { return is_awaited(j) && j.is_coroutine(); };
    const on_exit done([this] { --awaiting_; });
    for (bool has_cancelled = true; has_cancelled || std::ranges::any_of(taken_, is_awaited);) {
        if (!has_cancelled && holds_up_coroutines && std::ranges::any_of(taken_, is_stuck))
            throw_error(errc::would_deadlock, "cancel_and_wait on the only thread of scheduler " + in_quotes(name_));
        if (!has_cancelled)
            job_finished_.wait(lock);
        has_cancelled = waiting_.get() != 0;
        cancel_waiting_if(lock, [](const scheduled_job&) { return true; });
        // Jobs join at the back, so those that have yet to be told are there.
        while (!taken_.empty() && !taken_.back().is_told_to_stop) {
            scheduled_job& j = taken_.back();
            j.is_told_to_stop = has_cancelled = true;
            taken_.pop_back();
            taken_.push_front(j);
            job_ptr running(&j);
            lock.unlock();
            std::exchange(running, nullptr)->cancel(errc::cancelled, true);
            lock.lock();
        }
    }
}

// A coroutine is not waited for, since it may need this very thread in order to end.
void schedule_core::tear_down() noexcept {
    end();
    stops_.request();
    lock_type lock(lock_);
    const bool is_in_own_job = begin_awaiting();
    job_finished_.wait(lock, [&] {
        return std::ranges::all_of(taken_, [&](const scheduled_job& j) {
            return j.is_coroutine() || j.reached(milestone::finished) || (is_in_own_job && j.awaits_the_others);
        });
    });
    --awaiting_;
    lock.unlock();
    failures_->close();
}

job_ptr schedule_core::termination_event() {
    const job_ptr fresh(new job);
    const std::lock_guard lock(lock_);
    if (!termination_)
        termination_ = fresh;
    return termination_;
}

// It may release the lock for good.
void schedule_core::signal_if_over(lock_type& lock) noexcept {
    if (!termination_ || !is_over())
        return;
    const job_ptr event = std::move(termination_);
    lock.unlock();
    signal(*event);
}

bool schedule_core::has_terminated() const noexcept {
    const std::lock_guard lock(lock_);
    return is_over();
}

// A scheduled task has no label.
std::vector<std::string> schedule_core::running_labels() const {
    lock_type lock(lock_);
    const std::size_t running = taken_.size();
    lock.unlock();
    return std::vector<std::string>(running);
}

// A task that is not yet due could use up the grace that the services after this one need.
std::size_t schedule_core::begin_drain(duration) noexcept {
    return close({.due = true, .due_run = true});
}

void schedule_core::cut_off(drain_report& report) {
    const on_exit stop([this] { stops_.request(); });
    report.dropped += close({});
    report.still_running = running_labels();
}

void schedule_core::take_all(std::vector<task>& all) {
    const std::lock_guard lock(lock_);
    all.reserve(all.capacity() + waiting_.get());
    closed_ = sealed_ = true;
    repeats_ = false;
    while (scheduled_job* j = agenda_.first(true)) {
        erase(*j);
        if (j->claim(*this))
            all.push_back(to_task(j));
    }
}

void schedule_core::report(std::exception_ptr error) const noexcept {
    detail::report(on_error_, name_, std::move(error));
}

void schedule_core::refuse() {
    throw_error(errc::shut_down, in_quotes(name_) + " has been stopped, and takes no more tasks");
}

} // namespace sluice::detail
