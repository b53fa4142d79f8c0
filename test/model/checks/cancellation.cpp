// A job's state: cancel against run, and both against those who wait.

#include "fixtures.hpp"

#include <array>
#include <span>

namespace sluice::detail {
namespace {

class counting_waiter final : public job_waiter {
public:
    using job_waiter::job_waiter;
    int wakes() const { return wakes_.get(); }

private:
    void wake() noexcept override { wakes_.increment(); }

    model::var wakes_;
};

errc outcome(bool cancelled) {
    return cancelled ? errc::cancelled : errc{};
}

SLUICE_MODEL_CHECK(cancel_or_run_gives_one_outcome) {
    tracked_job j;
    open_queue q(2, static_cast<queue_kind>(model::choose(3)));
    expect(q.accepts(j.make_task()));
    counting_waiter waiter(milestone::settled);
    bool cancelled = false;
    const auto cancel = [&] { cancelled = j->cancel(errc::cancelled, model::choose(2) == 0); };
    const auto wait = [&] {
        j->attach(waiter);
        expect(wait_for(*j, milestone::finished));
        j.expect_outcome(j->outcome.error());
    };
    race({[&] { q.drain(); }, cancel, wait});
    j.expect_outcome(outcome(cancelled));
    expect(j.runs() <= 1);
    expect(waiter.wakes() == 1);
    q.expect_room(2);
}

SLUICE_MODEL_CHECK(cancel_before_start_prevents_the_run) {
    tracked_job j;
    open_queue q(1);
    bool cancelled = false;
    const auto submit = [&] { expect(q.push(j.make_task()) != push_result::full); };
    race({submit, [&] { q.drain(); }, [&] { cancelled = j->cancel_unstarted(errc::cancelled); }});
    q.drain();
    j.expect_outcome(outcome(cancelled));
    expect(j.runs() == (cancelled ? 0 : 1));
    q.expect_room(1);
}

SLUICE_MODEL_CHECK(settled_cancel_has_made_room) {
    tracked_job j;
    open_queue q(1);
    expect(q.accepts(j.make_task()));
    const auto resubmit = [&] {
        expect(wait_for(*j, milestone::settled));
        expect(q.accepts(task([] {})));
    };
    race({[&] { expect(j->cancel(errc::cancelled, false)); }, resubmit});
}

// Cancels leave holes in four chunks, whose merging moves jobs that are then cancelled or run.
SLUICE_MODEL_CHECK(merging_keeps_live_tasks_in_order, 8) {
    constexpr int queued = 8;
    constexpr int capacity = queued + 2;
    std::array<job_ptr, capacity> jobs;
    open_queue q(capacity);
    model::var latest(-1);
    for (int i = 0; i < capacity; ++i) {
        jobs[i] = make_job<void>([&latest, i] {
            expect(latest.get() < i);
            latest.set(i);
        });
    }
    const auto submit = [&](int from, int to) {
        for (int i = from; i < to; ++i)
            expect(q.accepts(to_task(jobs[i])));
    };
    submit(0, queued);
    std::array<bool, capacity> cancelled{};
    std::array<unsigned, 5> doomed{};
    std::ranges::generate(doomed, [] { return 1 + model::choose(queued - 1); });
    const auto cancel = [&] {
        for (const unsigned i : doomed)
            cancelled[i] |= jobs[i]->cancel_unstarted(errc::cancelled);
    };
    const auto run_some = [&] {
        if (model::choose(4) != 0) // else it would nearly always be done before the first merge
            wait_for(*jobs[doomed[model::choose(doomed.size())]], milestone::settled);
        for (unsigned n = model::choose(4); n > 0; --n)
            q.run_one();
    };
    race({cancel, run_some, [&] { submit(queued, capacity); }});
    q.drain();
    for (int i = 0; i < capacity; ++i) {
        expect(jobs[i]->reached(milestone::finished));
        expect(jobs[i]->outcome.error() == outcome(cancelled[i]));
    }
    q.expect_room(capacity);
}

// The ring of waiters is changed at both ends and in the middle while it is being woken.
SLUICE_MODEL_CHECK(waiter_is_woken_or_detached_once, 2) {
    tracked_job j;
    const auto some_milestone = [] { return model::choose(3) == 0 ? milestone::finished : milestone::settled; };
    std::array waiters{counting_waiter(some_milestone()), counting_waiter(some_milestone()),
                       counting_waiter(some_milestone()), counting_waiter(some_milestone())};
    std::array<bool, waiters.size()> detached{};
    for (counting_waiter& w : std::span(waiters).first(3))
        j->attach(w);
    const auto come_and_go = [&] {
        const unsigned first = model::choose(3);
        detached[first] = j->detach(waiters[first]);
        j->attach(waiters[3]);
        detached[3] = model::choose(2) == 0 && j->detach(waiters[3]);
    };
    race({[&] { j.make_task()(); }, come_and_go, [&] { j->cancel(errc::cancelled, false); }});
    for (std::size_t i = 0; i < waiters.size(); ++i)
        expect(waiters[i].wakes() == (detached[i] ? 0 : 1));
}

// Each time-out destroys a waiter, which a wake() may be about to reach.
SLUICE_MODEL_CHECK(timed_waiter_leaves_safely) {
    tracked_job j;
    const auto wait = [&] {
        expect(wait_for(*j, milestone::finished, some_day));
        j.expect_outcome(errc{});
    };
    race({[&] { j.make_task()(); }, wait, wait});
}

SLUICE_MODEL_CHECK(last_owner_frees_the_result) {
    job_ptr future = make_job<answer>([] { return answer::expected; });
    task t = to_task(future);
    const auto abandon_or_get = [&] {
        if (future->reached(milestone::finished))
            expect(value_of<answer>(*future).value.get() == answer::expected);
        future.reset();
    };
    race({[&] { t(); }, abandon_or_get});
}

} // namespace
} // namespace sluice::detail
