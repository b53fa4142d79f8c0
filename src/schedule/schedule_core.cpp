#include "schedule/schedule_core.hpp"

#include "core/report.hpp"
#include "workers/reactor.hpp"

namespace sluice::detail {

void add_job(schedule_core& core, scheduled_job& j, start_time first, rhythm beat) {
    if (beat.counts != rhythm::kind::once && beat.period.count() <= 0)
        throw_invalid_argument("the period or delay of a periodic task", "must be above zero");
    core.add(j, first, beat);
}

std::chrono::nanoseconds scheduled_job::time_left() const noexcept {
    return between(owner->now(), due.load(std::memory_order_relaxed));
}

time_point scheduled_job::help() {
    if (job_frame::holds(*this))
        return never;
    job::help(); // it may have been handed back, and offered to a queue
    return owner->help(*this);
}

bool scheduled_job::repeats(const std::exception_ptr& error, bool is_veto) noexcept {
    return owner->repeat(*this, error, is_veto);
}

void schedule_core::add(scheduled_job& j, start_time first, rhythm beat) {
    time_point due = later(time_point(), first.offset);
    if (first.from == start_time::origin::now) {
        due = later(now(), std::max<std::chrono::nanoseconds>(first.offset, {}));
    } else if (first.from == start_time::origin::system_epoch) {
        // The system clock is read first, so that the time between the two readings cannot make the job early.
        const auto delay = between(time_point(std::chrono::system_clock::now().time_since_epoch()), due);
        due = later(now(), delay);
    }
    j.due.store(due, std::memory_order_relaxed);
    j.beat = beat;
    j.owner = shared_from_this();

    std::unique_lock lock(lock_);
    if (closed_) {
        lock.unlock();
        refuse();
    }
    jobs_.fit(running_.load(std::memory_order_relaxed) + 1); // the running ones may come back
    j.rank = next_rank();
    enqueue(j);
    const bool is_first = &jobs_.first() == &j;
    lock.unlock();
    if (is_first)
        replan();
}

bool schedule_core::enqueue(scheduled_job& j) noexcept {
    if (!j.enter(*this))
        return false;
    intrusive_ptr_add_ref(&j);
    jobs_.insert(j);
    submitted_.add();
    return true;
}

void schedule_core::withdraw(job& cancelled, errc) noexcept {
    auto& j = static_cast<scheduled_job&>(cancelled);
    std::unique_lock lock(lock_);
    cancelled_.add();
    if (is_awaited_.load())
        fewer_jobs_.notify_all();
    if (j.slot == timetable::nowhere) // it was swept, or a thread met it after the cancel
        return;
    const bool was_first = &jobs_.first() == &j;
    jobs_.erase(j);
    intrusive_ptr_release(&j); // not the last: the canceller has one
    lock.unlock();
    if (was_first)
        replan();
}

schedule_core::due_run schedule_core::take(scheduled_job& j) noexcept {
    jobs_.erase(j);
    due_run r{{&j, false}, j.due.load(std::memory_order_relaxed), std::nullopt};
    if (!jobs_.empty())
        r.next = jobs_.first_due();
    if (j.claim(*this)) {
        if (j.beat.counts != rhythm::kind::once)
            j.due.store(nominal_time(j.beat, r.due, now()), std::memory_order_relaxed);
        running_.fetch_add(1);
        taken_.add();
    } else {
        r.job.reset(); // not the last: the canceller has one, and is waiting for the lock
    }
    return r;
}

schedule_core::due_run schedule_core::take_due(time_point now) noexcept {
    const std::lock_guard lock(lock_);
    while (!jobs_.empty()) {
        if (jobs_.first_due() > now || jobs_.first_due() == never)
            return {nullptr, {}, jobs_.first_due()};
        if (due_run r = take(jobs_.first()); r.job)
            return r;
    }
    try {
        jobs_.fit(running_.load());
    } catch (const std::bad_alloc&) { // then the larger table stays
    }
    return {};
}

std::optional<std::pair<time_point, std::uint64_t>> schedule_core::peek() const noexcept {
    const std::lock_guard lock(lock_);
    if (jobs_.empty())
        return std::nullopt;
    return std::pair(jobs_.first_due(), jobs_.first().rank);
}

void schedule_core::run(due_run& r) noexcept {
    execute(*r.job, r.due);
    r.job.reset();
    running_.fetch_sub(1);
    if (is_awaited_.load()) {
        const std::lock_guard lock(lock_);
        fewer_jobs_.notify_all();
    }
}

void schedule_core::execute(scheduled_job& j, time_point) noexcept {
    const task_context context{current_runner(), &stop_};
    const scoped_value as_task(here().context, &context);
    if (j.start())
        j.complete();
}

bool schedule_core::repeat(scheduled_job& j, const std::exception_ptr& error, bool is_reported) noexcept {
    const bool is_periodic = j.beat.counts != rhythm::kind::once;
    if (error && !is_reported && (is_periodic || reports_one_shots_))
        report(error);
    if (!is_periodic || (error && j.beat.options.on_failure == on_failure::stop))
        return false;
    const time_point next = next_due(j.beat, j.due.load(std::memory_order_relaxed), now());
    {
        // Whoever is running this job looks at the timetable again afterwards, so there is no need to replan.
        const std::lock_guard lock(lock_);
        j.due.store(next, std::memory_order_relaxed);
        if (repeats_ && enqueue(j))
            return true;
    }
    j.cancel(errc::cancelled, false);
    return false;
}

bool schedule_core::may_help() const noexcept {
    return job_frame::any([this](const job& held) {
        const auto* scheduled = dynamic_cast<const scheduled_job*>(&held);
        return scheduled && scheduled->owner.get() == this && !held.reached(milestone::decided);
    });
}

time_point schedule_core::help(scheduled_job& j) {
    if (in_strand() || !may_help())
        return never;
    const time_point time = now();
    std::unique_lock lock(lock_);
    if (j.slot == timetable::nowhere)
        return never;
    if (const time_point due = j.due.load(std::memory_order_relaxed); due > time)
        return runs_in_real_time() ? due : never;
    due_run r = take(j);
    lock.unlock();
    if (r.job)
        run(r);
    replan();
    return time_point::min(); // a periodic job is back in the timetable
}

void schedule_core::close(survivors keep) noexcept {
    const time_point time = now();
    std::unique_lock lock(lock_);
    closed_ = true;
    repeats_ = keep.periodic && !sealed_;
    sealed_ = sealed_ || !keep.due;
    scheduled_job* swept = jobs_.extract_if([&](const scheduled_job& j) {
        if (j.beat.counts != rhythm::kind::once)
            return !keep.periodic;
        return !(j.due.load(std::memory_order_relaxed) <= time ? keep.due : keep.delayed);
    });
    const bool changed = swept != nullptr;
    lock.unlock();
    while (swept)
        job_ptr(std::exchange(swept, static_cast<scheduled_job*>(swept->link)), false)->cancel(errc::cancelled, false);
    if (changed)
        replan();
}

void schedule_core::take_all(std::vector<task>& all) {
    const std::lock_guard lock(lock_);
    all.reserve(all.capacity() + jobs_.size());
    closed_ = sealed_ = true;
    fewer_jobs_.notify_all();
    repeats_ = false;
    while (!jobs_.empty()) {
        job_ptr j(&jobs_.first(), false);
        jobs_.erase(jobs_.first());
        if (j->claim(*this)) {
            drained_.add();
            all.push_back(to_task(std::move(j)));
        }
    }
}

void schedule_core::add_counters(statistics& s) const noexcept {
    const std::uint64_t cancelled = cancelled_.get();
    const std::uint64_t drained = drained_.get();
    const std::uint64_t gone = taken_.get() + cancelled + drained;
    const std::uint64_t submitted = submitted_.get();
    s.submitted += submitted;
    s.cancelled += cancelled;
    s.drained += drained;
    s.queued += excess(submitted, gone);
}

void schedule_core::await_jobs() noexcept {
    std::unique_lock lock(lock_);
    is_awaited_.store(true);
    fewer_jobs_.wait(lock, [this] { return jobs_.empty() && running_.load() == 0; });
}

void schedule_core::report(std::exception_ptr error) const noexcept {
    detail::report(on_error_, name_, std::move(error));
}

void schedule_core::refuse() {
    throw_error(errc::shut_down, in_quotes(name_) + " has been cancelled, and takes no more tasks");
}

} // namespace sluice::detail
