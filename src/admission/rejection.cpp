// The rejection handlers.

#include "admission/service_parts.hpp"
#include "task/run.hpp"

#include <thread>

namespace sluice::detail {

using rejection_kind = builtin_rejection::kind;

bool admission::handler_may_block() const noexcept {
    const rejection_kind type = settings_.on_reject.builtin.type;
    return type == rejection_kind::caller_runs || type == rejection_kind::block || type == rejection_kind::custom;
}

void admission::reject(task& t, verdict v) {
    const auto keep = backend_.pin(); // user code runs below, and may destroy the service
    const builtin_rejection policy = settings_.on_reject.builtin;
    if (policy.type == rejection_kind::discard_oldest)
        v = displace_oldest(t, v);
    if (policy.type == rejection_kind::block && policy.patience.count() > 0)
        v = retry_briefly(t, v);
    if (settles(t, v))
        return;
    if (policy.type == rejection_kind::block && lacks_room(v))
        return wait_in_line(t, v, policy.patience);

    job* const j = job_in(t);
    const bool is_coroutine = j && j->is_coroutine();
    if (policy.type == rejection_kind::caller_runs && v != verdict::shut_down && !is_coroutine)
        return run_in_caller(t);
    if (policy.type == rejection_kind::abort || policy.type == rejection_kind::block ||
        (policy.type == rejection_kind::caller_runs && is_coroutine)) {
        counters_.turned_away(fate::rejected);
        if (j)
            j->set_reason(code_of(v), nullptr); // the caller gets the text, and usually no future
        std::rethrow_exception(refusal(code_of(v)));
    }
    turn_away(t, code_of(v));
    if (policy.type == rejection_kind::custom)
        settings_.on_reject.custom(std::move(t), code_of(v));
}

void admission::run_in_caller(task& t) {
    struct counting_observer final : caller_observer {
        explicit counting_observer(counters& c) noexcept : tally(c) {}
        void skipped(errc why) noexcept override { tally.turned_away(fate_of(why)); }
        void starting(job*) override { tally.turned_away(fate::caller_ran); }

        counters& tally;
    };
    counting_observer(counters_).run(t);
}

// Where tasks are short, room comes sooner than a thread could go to sleep and be woken.
verdict admission::retry_briefly(task& t, verdict v) {
    for (unsigned round = 0; round < 64 && lacks_room(v) && line_.empty(); ++round) {
        round < 32 ? relax(2) : std::this_thread::yield();
        v = try_admit(t, offer_mode::may_block);
    }
    return v;
}

void admission::wait_in_line(task& t, verdict v, duration patience) {
    const job_ptr waiter = line_.join(
        t, [v] { return v; }, waiting_line::waits::blocking);
    std::exception_ptr interruption;
    try {
        wait_for(*waiter, milestone::finished, deadline_after(patience));
    } catch (...) {
        interruption = std::current_exception();
    }
    line_.leave(*waiter, interruption ? errc::cancelled : errc::queue_full);
    wait_until_finished(*waiter);
    if (!waiter->succeeded())
        std::rethrow_exception(interruption ? interruption : refusal(waiter->error()));
}

verdict admission::displace_oldest(task& t, verdict v) {
    // Room that is made while others wait in line is theirs, so evicting would empty the queue and gain nothing.
    while (lacks_room(v) && line_.empty()) {
        if (control_.is_shutdown()) // a shutdown since the refusal must leave the queue untouched
            return verdict::shut_down;
        const task victim = evict(v == verdict::key_full ? job_in(t) : nullptr);
        v = try_admit(t, offer_mode::may_block); // before the victim's destructor, which might take the room
        if (!victim)
            break;
    }
    return v;
}

} // namespace sluice::detail
