#include "admission/service_parts.hpp"
#include "core/report.hpp"
#include "queue/task_queue.hpp"
#include "task/run.hpp"
#include "time/deadlines.hpp"

#include <sluice/detail/make_job.hpp>

namespace sluice::detail {

admission::admission(const std::string& name, admission_settings settings, task_backend& backend, counters& tally,
                     const shutdown_control& control)
    : backend_(backend), counters_(tally), control_(control), settings_(std::move(settings)),
      failures_(new failure_sink(name, *settings_.on_error, settings_.on_unobserved.get())),
      overload_(settings_.shed, backend, settings_.clock), needs_jobs_(settings_.context || settings_.shed),
      stamps_tasks_(settings_.timings), line_(*this, backend, settings_.max_waiters.value("max_waiters")) {
    if (settings_.on_reject.builtin.type == builtin_rejection::kind::custom && !settings_.on_reject.custom)
        throw_invalid_argument("on_reject", "is empty");
}

void admission::check(const task_options& settings) const {
    if (settings.priority != 0 && !settings_.uses_priority)
        throw_invalid_argument("priority", "needs a queue that has priorities, such as queue::priority(n)");
    if (settings.key && !settings.key->empty() && !settings_.takes_keys)
        throw_invalid_argument("key", "needs a limiter with a bounded or unbounded queue");
}

void admission::prepare_job(task& t, const task_options& settings) {
    if (!job_in(t))
        t = with_job(std::move(t));
    job& j = *job_in(t);
    if (!settings.label.empty())
        j.edit_details().label = settings.label;
    if (settings.key)
        j.edit_details().key = *settings.key;
    if (settings.priority != 0)
        j.set_priority(settings.priority);
    set_deadlines(j, settings, settings_.clock);
    if (settings_.timings || settings_.shed || has_timeout(j)) {
        j.edit_details().offered = settings_.clock->now();
        j.edit_details().had_to_wait = j.edit_details().waited_for_key = false;
    }
    adopt_job(j);
}

void admission::adopt_job(job& j) {
    // A task that is passed on from another service keeps the context of the call that first offered it.
    if (settings_.context && !j.has_context())
        j.set_context(settings_.context());
    if (j.has_future())
        j.prefer_failures(failures_.get());
    const bool may_expire = settings_.shed || (j.details() && j.details()->has_deadline());
    if (may_expire || (j.has_future() && (settings_.owns_every_future || j.is_coroutine())))
        j.set_owner(std::shared_ptr<task_owner>(backend_.pin(), this));
}

verdict admission::try_admit(task& t, offer_mode mode) {
    // The alarms come first, since a task keeps its deadlines wherever a rejection handler takes it.
    if (job* j = job_in(t); j && j->details()) {
        expire_if_overdue(*j);
        if (j->reached(milestone::decided))
            return verdict::dead;
        try {
            watch_deadlines(*j);
        } catch (const std::system_error&) {
            backend_.report(std::current_exception());
            return control_.is_shutdown() ? verdict::shut_down : verdict::no_thread;
        }
    }
    if (!line_.empty()) {
        if (const std::optional<verdict> held = line_.holds_back(t)) {
            note_wait(job_in(t));
            return control_.is_shutdown() ? verdict::shut_down : *held;
        }
    }
    return accept(t, mode);
}

verdict admission::accept(task& t, offer_mode mode) {
    job* const j = job_in(t);
    if (j && has_timeout(*j) && backend_.is_saturated())
        note_wait(j);
    if (!overload_.shedding() || !settings_.queues_tasks || mode == offer_mode::at_once)
        return backend_.try_accept(t, mode);
    const job_ptr offered(j);
    const auto keep = backend_.pin(); // the task may run, and its waiter destroy the service, before it is added
    const verdict v = backend_.try_accept(t, mode);
    if (v == verdict::accepted)
        overload_.shedding()->add(*offered);
    return v;
}

void admission::offer(task& t, const task_options& settings) {
    prepare(t, settings);
    if (const verdict v = try_admit(t, offer_mode::may_block); v != verdict::accepted)
        reject(t, v);
}

void admission::offer_with_defaults(task& t) {
    offer(t, {});
}

void admission::try_offer(task& t, const task_options& settings, offer_mode mode) {
    prepare(t, settings);
    if (const verdict v = try_admit(t, mode); !settles(t, v))
        turn_away(t, code_of(v));
}

job_ptr admission::offer_when_room(task t) {
    const auto keep = backend_.pin();
    prepare(t, {});
    return line_.join(
        t, [&] { return try_admit(t, offer_mode::may_line_up); }, waiting_line::waits::asynchronously);
}

bool admission::settles(task& t, verdict v) noexcept {
    if (v == verdict::accepted)
        return true;
    const job* j = job_in(t);
    if (!j || !j->reached(milestone::decided))
        return false;
    counters_.turned_away(fate_of(j->error()));
    return true;
}

void admission::turn_away(task& t, errc why) noexcept {
    counters_.turned_away(why == errc::cancelled ? fate::cancelled : fate::rejected);
    if (job* j = job_in(t))
        explain(*j, why);
}

task admission::evict(const job* for_key_of) noexcept {
    task victim = backend_.take_victim(for_key_of);
    if (victim)
        withdraw(victim, fate::evicted, errc::evicted);
    return victim;
}

std::optional<task> admission::evict_oldest() {
    task victim = evict(nullptr);
    return victim ? std::optional(std::move(victim)) : std::nullopt;
}

void admission::set_capacity(count capacity) {
    using kind = queue_settings::kind;
    if (settings_.queue != kind::bounded && settings_.queue != kind::lockfree && settings_.queue != kind::priority)
        throw_invalid_argument("the capacity of queue", "can be set only on a bounded, lock-free or priority queue");
    backend_.set_capacity(checked_capacity(capacity));
    made_room();
}

void admission::withdraw(task& t, fate f, errc why) noexcept {
    counters_.withdrawn(f);
    if (job* j = job_in(t)) {
        overload_.on_left(*j);
        explain(*j, why);
        if (j->is_permit())
            j->abandon();
    }
    backend_.on_withdrawn();
}

void admission::drop(task t, errc why) noexcept {
    job* const j = job_in(t);
    if (!j || !(j->has_future() || j->is_permit()))
        return backend_.dispose(std::move(t));
    if (!j->owner()) // else it asks its owner for that
        explain(*j, why);
    j->expire_unstarted(why);
}

std::exception_ptr admission::refusal(errc why) const {
    constexpr const char* states[] = {"running", "shut down", "shut down", "stopping", "stopping", "terminated"};
    return make_error(why, backend_.describe(states[static_cast<int>(control_.state())]) + " did not run the task");
}

void admission::explain(job& j, errc why) noexcept {
    try {
        j.set_reason(why, j.has_future() ? refusal(why) : nullptr);
    } catch (const std::bad_alloc&) {
        j.set_reason(why, nullptr);
    }
}

} // namespace sluice::detail
