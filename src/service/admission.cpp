#include "service/service_core.hpp"

namespace sluice::detail {

using result = task_queue::result;
using push_mode = task_queue::push_mode;

void service_core::offer(task& t, bool use_handler) {
    const errc why = try_admit(t);
    if (why == errc{})
        return;
    if (use_handler)
        reject(t, why);
    else
        refuse(t, why);
}

errc service_core::try_admit(task& t) {
    if (options_.timings || (annex_ && is_fifo_))
        stamp(t, clock::now());
    const result pushed = tracks_load_ ? result::closed : tasks_->push(t, push_mode::if_open);
    if (pushed == result::queued)
        return {};
    if (pushed == result::dead) {
        count_unqueued(tally_of_lost(job_in(t)->error()));
        made_room(); // a lock-free queue gave it a place for a moment
        return {};
    }
    if (pushed == result::full && at_max_.load())
        return errc::queue_full;
    lock_type lock(mutex_);
    return admit(lock, t, false);
}

// Java's rule. Starting a thread releases the lock, so a failure goes round again.
errc service_core::admit(lock_type& lock, task& t, bool first_in_line) {
    for (bool start_failed = false;;) {
        if (rules_.state != run_state::running)
            return errc::shut_down;
        if (!first_in_line && !line_.empty())
            return errc::queue_full;

        const std::size_t load = load_.load();
        if (start_failed || !rules_.starts_before_queue(load)) {
            if (rules_.confirmed() == 0) {
                // Queued behind a thread that then fails to start, the task would be stranded: wait and see.
                if (rules_.starting == 0 || is_starting_here())
                    return errc::thread_start_failed;
                launched_.wait(lock);
                continue;
            }
            const result pushed = rules_.may_queue(load) ? tasks_->push(t, push_mode::always) : result::full;
            if (pushed == result::queued) {
                // The worker may be first, and wrap the count: only the lock's holder relies on it.
                if (tracks_load_ && ++load_ > rules_.workers && !start_failed)
                    make_up_for_lost_worker(lock);
                return {};
            }
            if (pushed == result::dead) {
                count_unqueued(tally_of_lost(job_in(t)->error()));
                return {};
            }
            if (start_failed)
                return errc::thread_start_failed;
            if (!rules_.may_grow())
                return errc::queue_full;
        }
        if (start_worker(lock, &t))
            return {};
        start_failed = true;
    }
}

void service_core::reject(task& t, errc why) {
    using kind = builtin_rejection::kind;
    const builtin_rejection& policy = options_.on_reject.builtin_;
    if (policy.type == kind::caller_runs && why != errc::shut_down) {
        count_unqueued(caller_ran_);
        return t();
    }
    if (policy.type == kind::block && why == errc::queue_full)
        return wait_in_line(t, policy.patience);
    if (policy.type == kind::discard_oldest && displace_oldest(t, why))
        return;

    if (policy.type == kind::abort || policy.type == kind::block) {
        count_refusal();
        const std::exception_ptr error = refusal(why);
        if (job* j = job_in(t))
            j->set_reason(why, nullptr); // the caller gets the text, and usually no future
        std::rethrow_exception(error);
    }
    refuse(t, why);
    if (policy.type == kind::custom)
        options_.on_reject.custom_(std::move(t), owner_, why);
}

bool service_core::handler_may_block() const noexcept {
    using kind = builtin_rejection::kind;
    const kind type = options_.on_reject.builtin_.type;
    return type == kind::caller_runs || type == kind::block || type == kind::custom;
}

bool service_core::displace_oldest(task& t, errc& why) {
    // Room that is made while others wait in line is theirs, so evicting would empty the queue and gain nothing.
    while (why != errc::shut_down && !has_line_.load()) {
        lock_type lock(mutex_);
        if (rules_.state != run_state::running) { // a shutdown since the refusal must leave the queue untouched
            why = errc::shut_down;
            break;
        }
        lock.unlock();
        const std::optional<task> victim = evict_oldest();
        why = try_admit(t); // before the victim's destructor, which might take the room
        if (why == errc{})
            return true;
        if (!victim)
            break;
    }
    return false;
}

std::optional<task> service_core::evict_oldest() {
    closure c{};
    if (rules_.handoff || !tasks_->evict_if_any(c))
        return std::nullopt;
    ++evicted_;
    explain(job_in(c), errc::evicted);
    shed_load();
    made_room();
    return adopt(c);
}

void service_core::withdraw(job& j, errc why) noexcept {
    const auto keep = pin(); // the service cannot terminate before the queue has let go of the job, but then it can
    ++tally_of_lost(why);
    tasks_->withdraw(j);
    shed_load();
    made_room();
    if (state() != run_state::running) {
        lock_type lock(mutex_);
        try_terminate(lock);
    }
}

void service_core::refuse(task& t, errc why) noexcept {
    count_refusal();
    explain(job_in(t), why);
}

void service_core::count_unqueued(tally& outcome) noexcept {
    ++unqueued_;
    ++outcome;
}

std::exception_ptr service_core::refusal(errc why) const {
    constexpr const char* states[] = {"running", "shut down", "stopping", "stopping", "terminated"};
    return make_error(why, "pool " + in_quotes(name()) + " (" + states[static_cast<int>(state())] + ", " +
                               std::to_string(threads()) + " threads, " + std::to_string(tasks_->size()) +
                               " queued) did not run the task");
}

void service_core::explain(job* j, errc why) const noexcept {
    if (!j)
        return;
    try {
        j->set_reason(why, refusal(why));
    } catch (const std::bad_alloc&) {
        j->set_reason(why, nullptr);
    }
}

void service_core::check(const task_options& settings) const {
    if (settings.priority != 0 && !queue_access::settings(options_.queue).uses_priority)
        throw_invalid_argument("priority", "needs a queue that has priorities, such as queue::priority(n)");
}

void service_core::offer(const job_ptr& j, const task_options& settings, bool use_handler) {
    task t = to_task(j); // from here on, an exception ends the job
    const bool has_deadline = settings.start_within != duration::never() || settings.timeout != duration::never();
    const bool may_be_helped = options_.timings && is_worker();
    if (has_deadline || settings.priority != 0 || !settings.label.empty() || may_be_helped) {
        check(settings);
        j->details = std::make_unique<job_details>();
        j->details->label = settings.label;
        j->details->priority = settings.priority;
        if (options_.timings)
            j->details->offered = clock::now();
    }
    if (has_deadline && state() == run_state::running) {
        try {
            set_deadlines(*j, settings);
        } catch (const std::system_error&) {
            return use_handler ? reject(t, errc::thread_start_failed) : refuse(t, errc::thread_start_failed);
        }
    }
    offer(t, use_handler);
}

// The alarms capture `this`: their thread is stopped before the service goes.
void service_core::set_deadlines(job& j, const task_options& settings) {
    const time_point now = clock::now();
    const time_point start_by = later(now, settings.start_within);
    const time_point end_by = later(now, settings.timeout);
    j.details->start_by = start_by;
    j.details->end_by = end_by;
    if (start_by <= end_by && start_by != never) {
        alarms_->set(j, start_by, [this](job& late) {
            explain(&late, errc::expired);
            late.cancel_unstarted(errc::expired);
        });
    }
    if (end_by != never)
        alarms_->set(j, end_by, [](job& late) { late.cancel(errc::timed_out, true); });
}

job_ptr service_core::set_alarm(time_point due, alarm_thread::action act) {
    job_ptr watch(new job);
    alarms_->set(*watch, due, std::move(act));
    return watch;
}

void service_core::post(task&& t) {
    if (is_worker())
        this_worker_binding.self->posted = true;
    if (continuations_.push(t, push_mode::if_open) == result::queued)
        return;
    const auto keep = pin();
    lock_type lock(mutex_);
    if (closed_)
        return;
    continuations_.push(t, push_mode::always);
    if (rules_.starts_for_continuation())
        start_worker(lock, nullptr);
}

} // namespace sluice::detail
