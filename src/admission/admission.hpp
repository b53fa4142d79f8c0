#pragma once

#include "admission/counters.hpp"
#include "admission/overload_guard.hpp"
#include "admission/shutdown_control.hpp"
#include "admission/waiting_line.hpp"
#include "queue/stamp.hpp"
#include "task/failure_sink.hpp"

#include <sluice/queue.hpp>
#include <sluice/reject.hpp>
#include <sluice/task_options.hpp>

namespace sluice::detail {

// The settings that both kinds of service have, and a few facts about the kind.
struct admission_settings {
    std::shared_ptr<alarm_clock> clock;
    queue_settings::kind queue = queue_settings::kind::unbounded;
    bool uses_priority = false;
    rejection_policy on_reject;
    count max_waiters = 0;
    bool timings = false;
    const error_handler* on_error = nullptr;            // the service's own
    std::unique_ptr<const error_handler> on_unobserved; // may be null
    std::optional<shedding> shed;
    context_carrier context;
    bool takes_keys = false;
    bool queues_tasks = true;       // in a service's hand-off, each already has its worker
    bool owns_every_future = false; // a wait for any of its jobs asks whether it could end
};

// Takes those from sluice::options or limiter_options.
template <class Options>
admission_settings common_settings(Options& settings, rejection_policy&& on_reject, const error_handler& on_error,
                                   std::shared_ptr<alarm_clock>&& timekeeper) {
    return {.clock = std::move(timekeeper),
            .queue = settings_of(settings.queue).type,
            .uses_priority = settings_of(settings.queue).uses_priority,
            .on_reject = std::move(on_reject),
            .max_waiters = settings.max_waiters,
            .timings = settings.timings,
            .on_error = &on_error,
            .on_unobserved =
                settings.on_unobserved ? std::make_unique<error_handler>(std::move(settings.on_unobserved)) : nullptr,
            .shed = settings.shed,
            .context = std::move(settings.context)};
}

// The way into a service, and every way out of it but running: refusal, eviction, shedding and hand-back. It is the
// owner that the service's jobs know.
class admission final : private task_owner {
public:
    // Throws std::invalid_argument naming the setting that is wrong.
    admission(const std::string& name, admission_settings settings, task_backend& backend, counters& tally,
              const shutdown_control& control);
    ~admission() { failures_->close(); }

    // Only before the first task: makes every task carry a stamp.
    void require_stamps() noexcept { stamps_tasks_ = true; }
    failure_sink& failures() const noexcept { return *failures_; }
    overload_guard& overload() noexcept { return overload_; }

    // Throws std::invalid_argument if this service cannot honour `settings`.
    void check(const task_options& settings) const;
    // Gives a task its settings, the caller's request context and its stamp. Each task that is offered comes here
    // first.
    void prepare(task& t, const task_options& settings) {
        check(settings);
        if (job_in(t) || needs_jobs_)
            prepare_job(t, settings);
        if (stamps_tasks_)
            stamp(t, settings_.clock->now());
    }
    // The part of that which a scheduled job needs too.
    void adopt_job(job& j);

    // Offers a task. If it is refused, the rejection handler acts.
    void offer(task& t) { offer_through(backend_, t); }
    // The same, for a caller that knows the backend's type.
    template <std::derived_from<task_backend> Backend>
    void offer_through(Backend& backend, task& t) {
        if (!is_plain(t)) [[unlikely]]
            return offer_with_defaults(t);
        if (const verdict v = backend.try_accept(t, offer_mode::may_block); v != verdict::accepted)
            reject(t, v);
    }
    void offer(task& t, const task_options& settings);
    // Offers a job. If it is refused, it will settle with the reason when `t` is destroyed.
    void try_offer(task& t, const task_options& settings, offer_mode mode = offer_mode::never_blocks);
    // Returns a job that ends when the task has been admitted or given up.
    job_ptr offer_when_room(task t);
    bool handler_may_block() const noexcept;

    std::optional<task> evict_oldest();
    void set_capacity(count capacity);
    // Counts a task that the backend has given up, and gives its future the reason.
    void withdraw(task& t, fate f, errc why) noexcept;
    // Ends a task that has been withdrawn, on whatever thread this is.
    void drop(task t, errc why) noexcept;

    // For the backend: before it starts a task, and whenever it may accept one that it has refused.
    void shed_stale_tasks() noexcept {
        if (overload_.shedding()) [[unlikely]]
            overload_.shedding()->sweep();
    }
    void made_room() noexcept { line_.serve(); }
    bool has_waiters() const noexcept { return !line_.empty(); }

    std::exception_ptr refusal(errc why) const;
    bool has_timings() const noexcept { return settings_.timings; }
    const std::shared_ptr<alarm_clock>& clock() const noexcept { return settings_.clock; }

private:
    friend waiting_line;

    void prepare_job(task& t, const task_options& settings);
    // Whether `t` needs nothing of admission but to be passed to the backend.
    bool is_plain(task& t) const noexcept { return !job_in(t) && !stamps_tasks_ && !needs_jobs_ && line_.empty(); }
    void offer_with_defaults(task& t);
    verdict try_admit(task& t, offer_mode mode);
    // Gives the task to the backend, whoever else may be waiting.
    verdict accept(task& t, offer_mode mode);
    // Whether there is nothing more to do about `t`: it was accepted, or it is dead, and has now been counted.
    bool settles(task& t, verdict v) noexcept;
    // Counts a task that will not be accepted, and gives its future the reason.
    void turn_away(task& t, errc why) noexcept;

    // The rejection handlers.
    void reject(task& t, verdict v);
    void run_in_caller(task& t);
    verdict retry_briefly(task& t, verdict v);
    void wait_in_line(task& t, verdict v, duration patience);
    verdict displace_oldest(task& t, verdict v);
    task evict(const job* for_key_of) noexcept;

    bool needs_this_thread(const job& j) noexcept override { return backend_.needs_this_thread(j); }
    void explain(job& j, errc why) noexcept override;
    void expect_disposals(const std::function<void()>& drop) noexcept override { backend_.expect_disposals(drop); }
    void dispose(task remains) noexcept override { backend_.dispose(std::move(remains)); }

    task_backend& backend_;
    counters& counters_;
    const shutdown_control& control_;
    const admission_settings settings_;
    const boost::intrusive_ptr<failure_sink> failures_;
    [[no_unique_address]] overload_guard overload_;
    const bool needs_jobs_; // even a task with no options
    bool stamps_tasks_;
    waiting_line line_;
};

} // namespace sluice::detail
