#pragma once

#include "admission/service_parts.hpp"
#include "limiter/disposal_list.hpp"
#include "limiter/feedback.hpp"
#include "limiter/lane_set.hpp"
#include "limiter/limiter_run.hpp"
#include "limiter/read_patience.hpp"
#include "limiter/reservation.hpp"
#include "limiter/share_set.hpp"
#include "limiter/slot_table.hpp"
#include "task/context_watch.hpp"

namespace sluice::detail {

// Where a limiter's tasks are, behind one lock. It starts nothing itself: that is the dispatcher's job.
//
//     waiting -> ready      slot_table::grant_next(): the task has a slot. Both are in the slot_table.
//     ready   -> active     begin() and activate(): by a batch, or for a permit by the dispatcher
//     active  -> ended      advance(): the slot is free again
struct limiter_state {
    using lock_type = std::unique_lock<spin_lock>;

    limiter_state(service_parts& service, job_host& jobs, lane_set::client& batches,
                  std::vector<limiter_target> targets, const limiter_options& settings)
        : parts(service), host(jobs), watch(context_watch::of(*targets.front().context)),
          loops(share_set::make(targets, *watch)), is_on_service(watch->service() != nullptr),
          slots(settings, targets.size()), lanes(batches, std::move(targets)),
          active(settings.timings ? service.clock.get() : nullptr) {
        if (settings.breaker)
            learning = std::make_unique<feedback>(settings.breaker);
        if (const std::optional<adaptive>& bounds = bounds_of(settings.limit))
            adapt(*bounds, first_adaptive_limit);
        reads_clock = learning || settings.rate || settings.rate_per_key;
    }

    static constexpr std::size_t first_adaptive_limit = 20;

    // It takes the lock. The result is empty once the limiter has been destroyed.
    boost::asio::any_io_executor executor(std::size_t lane) const {
        const lock_type held(lock);
        return lanes.executor(lane);
    }

    // These two take none.
    std::shared_ptr<read_patience> patience_for_this_thread() {
        const std::size_t lane = loops ? loops->lane_of_this_thread() : no_lane;
        return lane == no_lane ? std::shared_ptr<read_patience>(parts.pin(), &patience) : loops->patience[lane];
    }

    void shorten_reads(duration limit) noexcept {
        patience.shorten(limit);
        for (std::size_t lane = 0; loops && lane < loops->patience.size(); ++lane)
            loops->patience[lane]->shorten(limit);
    }

    // The other functions need the lock.

    bool has_unfinished() const noexcept {
        return slots.accepted() > active.completed() + parts.tally.withdrawn() || settling > 0;
    }

    bool is_idle() const noexcept { return !has_unfinished() && disposals.is_at_rest() && expected == 0; }

    // Null without one.
    breaker_rule* breaker() const noexcept { return learning ? learning->breaker.get() : nullptr; }
    bool is_circuit_open() const noexcept { return breaker() && !breaker()->is_closed(); }

    // The time, of which it tells the slot_table; `never` if no rule needs it.
    time_point read_clock() noexcept {
        if (!reads_clock)
            return never;
        const time_point now = parts.clock->now();
        slots.catch_up(now);
        return now;
    }

    // Makes the limit adaptive. If it throws, nothing has changed.
    void adapt(const adaptive& bounds, std::size_t start) {
        const std::size_t least = at_least_one(bounds.min, "adaptive.min");
        const std::size_t most = bounds.max.value("adaptive.max");
        if (most < least)
            throw_invalid_argument("adaptive.max", "must not be below adaptive.min");
        if (!learning)
            learning = std::make_unique<feedback>(std::nullopt);
        std::optional<adaptive_rule>& rule = learning->limit;
        rule ? rule->set_bounds(least, most) : void(rule.emplace(least, most, start));
        slots.set_limit(rule->limit());
        reads_clock = true;
    }

    // Takes out a task that will not begin.
    closure remove(limiter_entry& entry) noexcept {
        on_left(entry.sequence);
        return slots.remove(entry);
    }

    // Fails for a job that has just been cancelled, whose withdraw() is on its way and will count it.
    bool claim(closure& c) noexcept {
        job* const j = job_in(c);
        if (!j || j->claim(host))
            return true;
        discard_dead(j); // not the last reference: the canceller has one
        return false;
    }

    // For a ready task that has left the slot_table. If it fails, the slot is free again.
    bool begin(closure& c, slot held) noexcept {
        if (claim(c))
            return true;
        on_left(held.task);
        slots.release(held);
        return false;
    }

    void activate(limiter_run& run, closure& work, slot held) noexcept {
        run.held = held;
        run.judge = held.since == never ? nullptr : learning.get();
        active.add(run, job_in(work), [&work] { return stamp_of(work); });
    }

    // Every task that has begun ends here, unless its slot is still lent: loop_share::advance() ends that one.
    void advance(limiter_run& run, limiter_run::stage to) noexcept {
        if (run.progress == limiter_run::stage::holds_slot) {
            if (reads_clock)
                learn_from(run, read_clock());
            run.count_in(active);
            slots.release(run.held);
        }
        settling -= run.progress == limiter_run::stage::settling;
        settling += to == limiter_run::stage::settling;
        run.progress = to;
    }

    void learn_from(const limiter_run& run, time_point now) noexcept {
        if (!run.judge)
            return;
        if (has_lent && run.outcome != ending::succeeded)
            learn_before_failure(nullptr);
        learn(run.end_at(now, slots.in_use()));
        if (is_circuit_open()) // before whoever hears of the failure can offer another task
            recall();
    }

    // The successes that the loops have saved up must count first. `failing` is the share with the failure, if any.
    void learn_before_failure(const loop_share* failing) noexcept {
        loops->for_each([failing](loop_share& each) { &each == failing ? void() : each.report_ends(); });
    }

    void learn(const feedback::task_end& end) noexcept {
        learning->observe(end);
        if (learning->limit)
            slots.set_limit(learning->limit->limit());
    }

    // Whether a slot could be used again and again, unseen.
    bool may_lend() const noexcept {
        return phase == run_state::running && slots.is_calm() && reservations.empty() && !idle_event &&
               disposals.empty() &&
               (!breaker() || (slots.accepted() > 0 && breaker()->can_wait_for(slots.accepted() - 1)));
    }

    // The caller must go on to dispatch, since the tasks that were ready in a loop_share have no batches.
    void recall() noexcept {
        if (std::exchange(has_lent, false))
            loops->for_each(std::mem_fn(&loop_share::recall));
    }

    // A client of async_serve is never refused, but can be the breaker's trial.
    void on_client_added(time_point now) noexcept {
        if (is_circuit_open() && breaker()->admits(now))
            breaker()->on_accepted(slots.accepted() - 1, now);
    }

    void on_left(std::uint64_t task) noexcept {
        const time_point now = read_clock();
        if (breaker())
            breaker()->on_left(task, now);
    }

    service_parts& parts;
    job_host& host;
    const std::shared_ptr<context_watch> watch; // of the first executor's context
    task_stops stops;
    const task_context context{stops.context(nullptr)};
    [[no_unique_address]] read_patience patience;
    const std::unique_ptr<share_set> loops; // null unless its executors are an io_pool's
    const bool is_on_service;

    mutable spin_lock lock; // guards the rest
    run_state phase = run_state::running;
    bool has_executor = true;
    bool has_lent = false;              // since the last recall
    bool reads_clock = false;           // for good, once it has had a rate, an adaptive limit or a breaker
    unsigned expected = 0;              // see service_waits::expect_task()
    unsigned settling = 0;              // tasks that are no longer active, but whose futures have yet to settle
    unsigned intakes = 0;               // those that are open
    unsigned unaccepted = 0;            // the sum of their last calls of set_unaccepted()
    unsigned reserved = 0;              // the slots that reservations hold
    std::unique_ptr<feedback> learning; // it stays, once it has been made
    slot_table slots;
    lane_set lanes;
    active_tasks<limiter_run> active;
    disposal_list disposals;
    reservation_line reservations;
    job_ptr idle_event; // made by the first thread that waits for that
};

} // namespace sluice::detail
