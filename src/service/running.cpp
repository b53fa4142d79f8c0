#include "service/service_core.hpp"

namespace sluice::detail {
namespace {

// So many continuations may run in a row while tasks wait: enough to take a request through its I/O steps.
constexpr unsigned longest_streak = 32;

service_worker& this_worker() noexcept {
    return static_cast<service_worker&>(*this_worker_binding.self);
}

} // namespace

void service_core::work_until_dismissed(service_worker& w) noexcept {
    w.started.set(0);
    if (!w.first) // it may have been started for a queued task
        w.continuation_streak = longest_streak;
    work(*this, w, release(w.first));
}

bool service_core::take(service_worker& w, closure& out) noexcept {
    const bool linger = !w.posted;
    w.took_continuation = true;
    if (w.continuation_streak < longest_streak) {
        bool found = continuations_.pop(out, false);
        if (!found && w.continuation_streak > 0 && tasks_->size() > 0) {
            poll(w); // the I/O that the last one began has often completed already, and the next task may be long
            found = continuations_.pop(out, false);
        }
        if (found) {
            ++w.continuation_streak;
            return true;
        }
    }
    w.continuation_streak = 0;
    if (tasks_->pop(out, linger)) {
        w.took_continuation = false;
        made_room();
        return true;
    }
    if (abandoning_.load(std::memory_order_relaxed))
        note_no_task(w);
    return continuations_.pop(out, linger);
}

// It starts a worker, as it would have if it had been posted: if it blocks, someone must attend the reactor.
void service_core::caught(service_worker& w) noexcept {
    w.took_continuation = true;
    if (is_understaffed())
        staff();
}

void service_core::run(service_worker& w, closure& c) noexcept {
    if (w.took_continuation) {
        if (tracks_load_ && ++load_ > threads()) {
            lock_type lock(mutex_);
            make_up_for_lost_worker(lock);
        }
        run_inline(c);
        return shed_load();
    }
    here().context = &context_;
    run_task(w, c);
    here().context = nullptr;
}

void service_core::run_inline(closure& c) noexcept {
    const scoped_value as_continuation(here().context, nullptr);
    run_in_caller(c);
}

void service_core::run_in_caller(closure& c) noexcept {
    try {
        c.ops->run(c);
    } catch (...) {
        report(std::current_exception());
    }
    this_worker().continuations.add();
}

void service_core::run_task(service_worker& w, closure& c) noexcept {
    if (observes_tasks_ || tracks_load_ || c.ops->is_job) {
        const job_ptr j(job_in(c), false);
        return run_observed(w, j.get(), &c, stamp_of(c));
    }
    w.started.add();
    try {
        c.ops->run(c);
    } catch (...) {
        w.failed.add();
        report(std::current_exception());
    }
    w.completed.add();
}

void service_core::run_here(job& j) noexcept {
    if (in_strand() || !j.claim(*this))
        return;
    tasks_->withdraw(j);
    shed_load(); // it needs no worker now
    made_room();
    const scoped_value as_task(here().context, &context_);
    run_observed(this_worker(), &j, nullptr, j.details ? j.details->offered : never);
}

void service_core::run_job(job& j, time_point since) noexcept {
    const scoped_value as_task(here().context, &context_);
    run_observed(this_worker(), &j, nullptr, since);
    if (!is_fifo_) // such a queue has no place in time to compare with, so the two kinds take turns
        this_worker().continuation_streak = longest_streak;
}

bool service_core::lets_task_go_first(time_point due) noexcept {
    const bool is_older = is_fifo_ && tasks_->size() > 0 && tasks_->oldest().value_or(never) <= due;
    if (is_older)
        this_worker().continuation_streak = longest_streak;
    return is_older;
}

// `bare` is null for a job that runs inside something else, and so adds nothing to the load.
void service_core::run_observed(service_worker& w, job* j, closure* bare, time_point since) noexcept {
    const bool holds_load = tracks_load_ && bare;
    if (j && j->details && std::min(j->details->start_by, j->details->end_by) != never) {
        // The alarm thread may be behind, and a late task must not start.
        if (const job_details& d = *j->details; clock::now() >= std::min(d.start_by, d.end_by)) {
            const errc why = d.start_by <= d.end_by ? errc::expired : errc::timed_out;
            explain(j, why);
            j->cancel_unstarted(why);
        }
    }
    if (j && !j->start()) {
        ++tally_of_lost(j->error());
        if (holds_load)
            shed_load();
        return;
    }

    const std::string_view label = j ? j->label() : std::string_view();
    const std::size_t depth = w.started.get() - w.completed.get();
    label_slot* const shown = !label.empty() && depth < w.labels.size() ? &w.labels[depth] : nullptr;
    if (shown)
        shown->show(j);
    const time_point outer_start = w.running_since.load(std::memory_order_relaxed);
    const time_point start = w.timings ? clock::now() : time_point();
    if (w.timings) {
        w.running_since.store(start, std::memory_order_relaxed);
        w.timings->queue_wait.record(between(since, start));
    }
    w.started.add();
    const job_ptr watch = options_.on_slow_task ? watch_for_slowness(label) : nullptr;

    if (run_between_hooks(j, bare, label))
        w.failed.add();

    if (watch)
        signal(*watch);
    if (w.timings)
        w.timings->run_time.record(clock::now() - start);
    if (holds_load)
        --load_; // before the count, so that a worker which is seen to be idle can be handed a task
    w.completed.add();
    if (depth > 0)
        w.running_since.store(outer_start, std::memory_order_relaxed);
    if (shown)
        shown->show(nullptr);
    if (holds_load)
        made_room();
}

// Returns whether the task failed.
bool service_core::run_between_hooks(job* j, closure* bare, std::string_view label) noexcept {
    std::exception_ptr error;
    try {
        if (options_.before_task)
            options_.before_task(label);
    } catch (...) {
        error = std::current_exception();
    }
    if (error) {
        report(error);
        if (j)
            j->complete(std::move(error));
        else
            bare->ops->drop(*bare);
        return true;
    }

    bool failed = false;
    try {
        if (j)
            failed = j->complete();
        else
            bare->ops->run(*bare);
    } catch (...) {
        error = std::current_exception();
        failed = true;
    }
    call_hook(options_.after_task, label, error);
    if (error)
        report(std::move(error));
    return failed;
}

job_ptr service_core::watch_for_slowness(std::string_view label) noexcept {
    try {
        return set_alarm(deadline_after(options_.slow_task_after),
                         [this, label = std::string(label)](job&) { call_hook(options_.on_slow_task, label); });
    } catch (...) {
        report(std::current_exception());
        return nullptr;
    }
}

} // namespace sluice::detail
