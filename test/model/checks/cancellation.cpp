// A job's state: cancel against run, and both against those who wait.

#include "fixtures.hpp"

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
    open_queue q(2);
    expect(q.accepts(j.make_task()));
    if (model::choose(2) == 0) // a live entry behind it holds off the sweep, so the worker meets the dead one
        expect(q.accepts(task([] {})));
    counting_waiter waiter(milestone::settled);
    bool cancelled = false;
    const auto cancel = [&] { cancelled = j->cancel(errc::cancelled, model::choose(2) == 0); };
    const auto wait = [&] {
        j->attach(waiter);
        expect(wait_for(*j, milestone::finished));
        j.expect_outcome(j->error());
    };
    race({[&] { q.drain(); }, cancel, wait});
    j.expect_outcome(outcome(cancelled));
    expect(j.runs() <= 1 && waiter.wakes() == 1);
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

SLUICE_MODEL_CHECK(sweep_keeps_live_tasks_in_order) {
    std::array<tracked_job, 3> doomed;
    open_queue q(5);
    model::var next;
    const auto live = [&](int place) {
        return task([&next, place] {
            expect(next.get() == place);
            next.increment();
        });
    };
    expect(q.accepts(doomed[0].make_task()) && q.accepts(doomed[1].make_task()));
    expect(q.accepts(live(0)) && q.accepts(doomed[2].make_task()));
    std::array<bool, 3> cancelled{};
    const auto cancel = [&] {
        for (std::size_t i = doomed.size(); i-- > 0;)
            cancelled[i] = doomed[i]->cancel_unstarted(errc::cancelled);
    };
    const auto submit = [&] {
        if (model::choose(2) == 0) // else it would nearly always be done before the first sweep
            wait_for(*doomed[model::choose(2)], milestone::decided, some_day);
        expect(q.accepts(live(1)));
    };
    race({cancel, submit, [&] { q.run_one(); }});
    q.drain();
    expect(next.get() == 2);
    for (std::size_t i = 0; i < doomed.size(); ++i)
        doomed[i].expect_outcome(outcome(cancelled[i]));
    q.expect_room(5);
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
