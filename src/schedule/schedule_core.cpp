#include "schedule/schedule_core.hpp"

#include "core/report.hpp"
#include "schedule/rhythm.hpp"

#include <boost/polymorphic_cast.hpp>

namespace sluice::detail {

void schedule_core::add(scheduled_job& j, start_time first_run, rhythm beat) {
    time_point due = later(time_point(), first_run.offset_);
    if (first_run.from_ == start_time::origin::now) {
        due = later(now(), std::max<std::chrono::nanoseconds>(first_run.offset_, {}));
    } else if (first_run.from_ == start_time::origin::system_epoch) {
        // The system clock is read first, so that the time between the two readings cannot make the job early.
        const auto delay = between(time_point(std::chrono::system_clock::now().time_since_epoch()), due);
        due = later(now(), delay);
    }
    j.due.store(due, std::memory_order_relaxed);
    j.beat = beat;
    j.schedule = shared_from_this();
    if (!j.outcome.failures())
        j.outcome.prefer_failures(failures_.get());
    lock_type lock(lock_);
    if (!has_executor_ && !closed_) {
        lock.unlock();
        return j.lose_executor();
    }
    if (closed_) {
        lock.unlock();
        refuse();
    }
    table_of(j).fit((j.is_periodic() ? series_.get() : one_shots_.size()) + 1);
    series_.add(j.is_periodic());
    j.rank = next_rank();
    intrusive_ptr_add_ref(&j);
    j.attach(j); // nobody else has the job yet, so this cannot wake it
    insert(j);
    const bool is_first = first(true) == &j;
    lock.unlock();
    if (is_first)
        replan();
}

scheduled_job* schedule_core::first(bool with_periodic) const noexcept {
    auto* const once = one_shots_.empty() ? nullptr : static_cast<scheduled_job*>(&one_shots_.first());
    if (!with_periodic || periodic_.empty())
        return once;
    auto& series = static_cast<scheduled_job&>(periodic_.first());
    return once && std::pair(one_shots_.first_due(), once->rank) < std::pair(periodic_.first_due(), series.rank)
               ? once
               : &series;
}

bool schedule_core::insert(scheduled_job& j) noexcept {
    if (!j.enter(*this))
        return false;
    table_of(j).insert(j, j.due.load(std::memory_order_relaxed));
    entered_.add();
    derive();
    return true;
}

void schedule_core::erase(scheduled_job& j) noexcept {
    table_of(j).erase(j);
    if (!j.is_periodic())
        one_shots_.fit(one_shots_.size()); // it only shrinks
    derive();
}

void schedule_core::derive() noexcept {
    waiting_.set(one_shots_.size() + periodic_.size());
    first_one_shot_.store(one_shots_.first_due(), std::memory_order_release);
    first_periodic_.store(periodic_.first_due(), std::memory_order_release);
}

time_point schedule_core::first_due_time(bool with_periodic) const noexcept {
    return std::min(first_one_shot_.load(), with_periodic ? first_periodic_.load() : never);
}

std::optional<std::pair<time_point, std::uint64_t>> schedule_core::peek() const noexcept {
    const std::lock_guard lock(lock_);
    const scheduled_job* j = first(true);
    return j ? std::optional(std::pair(j->due.load(std::memory_order_relaxed), j->rank)) : std::nullopt;
}

void schedule_core::withdraw(job& cancelled, errc) noexcept {
    auto& j = boost::polymorphic_downcast<scheduled_job&>(cancelled);
    lock_type lock(lock_);
    if (!j.is_in_timetable()) // a thread has met it since the cancel, or is cancelling many
        return;
    const bool was_first = first(true) == &j;
    erase(j);
    lock.unlock();
    if (was_first)
        replan();
}

void schedule_core::on_finished(scheduled_job& j) noexcept {
    const std::lock_guard lock(lock_);
    BOOST_ASSERT(!j.is_in_timetable());
    j.scheduled_job::hook::unlink();
    if (j.is_periodic()) {
        series_.set(series_.get() - 1);
        periodic_.fit(series_.get());
    }
    if (awaiting_ > 0)
        job_finished_.notify_all();
}

schedule_core::due_run schedule_core::take(scheduled_job& j) noexcept {
    erase(j);
    due_run r{nullptr, j.due.load(std::memory_order_relaxed), std::nullopt};
    if (waiting_.get() > 0)
        r.next = first_due_time(true);
    if (j.claim(*this)) {
        if (j.is_periodic())
            j.due.store(nominal_time(j.beat, r.due, now()), std::memory_order_relaxed);
        taken_.push_back(j);
        r.job = &j;
    }
    return r;
}

schedule_core::due_run schedule_core::take_due(time_point now, bool with_periodic) noexcept {
    const std::lock_guard lock(lock_);
    while (scheduled_job* j = first(with_periodic)) {
        if (const time_point due = j->due.load(std::memory_order_relaxed); due > now || due == never)
            return {nullptr, {}, due};
        if (due_run r = take(*j); r.job)
            return r;
    }
    return {};
}

void schedule_core::run(scheduled_job& j, run_observer& observer) noexcept {
    const task_context context = stops_.context(task_frame::current_runner());
    run_job(j, &context, observer);
}

void schedule_core::run_nested(scheduled_job& j, time_point) noexcept {
    silent_observer observer;
    run(j, observer);
}

bool schedule_core::repeat(scheduled_job& j, const std::exception_ptr& error, bool is_reported) noexcept {
    if (error && (j.is_periodic() || reports_one_shots_)) {
        j.outcome.mark_read();
        if (!is_reported)
            report(error);
    }
    if (!j.is_periodic() || (error && j.beat.options.on_failure == on_failure::stop))
        return false;
    const time_point next = next_due(j.beat, j.due.load(std::memory_order_relaxed), now());
    lock_type lock(lock_);
    j.due.store(next, std::memory_order_relaxed);
    const bool goes_on = repeats_ && insert(j);
    if (goes_on) {
        j.scheduled_job::hook::unlink();
        if (awaiting_ > 0)
            job_finished_.notify_all();
    }
    const bool is_first = first(true) == &j;
    const errc why = reason_to_cancel();
    lock.unlock();
    if (!goes_on)
        j.cancel(why, false);
    else if (is_first)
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
    const time_point time = now();
    const std::lock_guard lock(lock_);
    if (!j.is_in_timetable())
        return never;
    if (const time_point due = j.due.load(std::memory_order_relaxed); due > time)
        return runs_in_real_time() ? due : never;
    return time_point::min();
}

void schedule_core::run_for_waiter(scheduled_job& j) noexcept {
    const time_point time = now();
    lock_type lock(lock_);
    if (!j.is_in_timetable() || j.due.load(std::memory_order_relaxed) > time) // another thread has run it meanwhile
        return;
    const due_run r = take(j);
    lock.unlock();
    replan();
    if (r.job)
        run_nested(*r.job, r.due);
}

// All of them leave the timetables before the lock is first released, so that none can start.
template <class Predicate>
void schedule_core::cancel_waiting_if(lock_type& lock, Predicate is_doomed) noexcept {
    job_list doomed; // guarded by the lock too, since a job that finishes unlinks itself
    for (const timetable* table : {&one_shots_, &periodic_}) {
        for (std::size_t i = 0; i < table->size(); ++i) {
            if (auto& j = static_cast<scheduled_job&>(table->entry_at(i)); is_doomed(j))
                doomed.push_back(j);
        }
    }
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

void schedule_core::close(survivors keep) noexcept {
    const time_point time = now();
    lock_type lock(lock_);
    closed_ = true;
    repeats_ = keep.periodic && !sealed_;
    sealed_ = sealed_ || !keep.due;
    cancel_waiting_if(lock, [&](const scheduled_job& j) {
        if (j.is_periodic())
            return !keep.periodic;
        return !(j.due.load(std::memory_order_relaxed) <= time ? keep.due : keep.delayed);
    });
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
void schedule_core::cancel_and_wait() noexcept {
    lock_type lock(lock_);
    const bool is_in_own_job = begin_awaiting();
    const auto is_awaited = [&](const scheduled_job& j) { return !(is_in_own_job && j.awaits_the_others); };
    for (bool has_cancelled = true; has_cancelled || std::ranges::any_of(taken_, is_awaited);) {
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
    --awaiting_;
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

void schedule_core::take_all(std::vector<task>& all) {
    const std::lock_guard lock(lock_);
    all.reserve(all.capacity() + waiting_.get());
    closed_ = sealed_ = true;
    repeats_ = false;
    while (scheduled_job* j = first(true)) {
        erase(*j);
        if (j->claim(*this))
            all.push_back(to_task(j));
    }
}

void schedule_core::report(std::exception_ptr error) const noexcept {
    detail::report(on_error_, name_, std::move(error));
}

void schedule_core::refuse() {
    throw_error(errc::shut_down, in_quotes(name_) + " has been cancelled, and takes no more tasks");
}

} // namespace sluice::detail
