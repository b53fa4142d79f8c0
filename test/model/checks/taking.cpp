// Several threads that reach for the same thing.

#include "core/call_guard.hpp"
#include "fixtures.hpp"

#include "metrics/label_slot.hpp"
#include "queue/steal_deque.hpp"

namespace sluice::detail {
namespace {

SLUICE_MODEL_CHECK(spin_lock_orders_its_holders) {
    spin_lock lock;
    model::var count;
    const auto add = [&] {
        const std::lock_guard guard(lock);
        count.increment();
    };
    race({add, add, add});
    expect(count.get() == 3);
}

SLUICE_MODEL_CHECK(task_is_stolen_or_popped_once) {
    open_queue q;
    steal_deque<4> deque(q.consumers);
    std::array<probe, 6> probes; // more than fit, so slots are reused
    const auto pop = [&] {
        closure c{};
        const bool found = deque.pop(c, static_cast<steal_deque<4>::end>(model::choose(2)));
        if (found)
            run(c);
        return found;
    };
    const auto own = [&] {
        for (probe& p : probes) {
            if (deque.room() == 0 || model::choose(3) == 0)
                pop();
            task t = p.make_task();
            if (model::choose(2) == 0)
                deque.push(t);
            else
                deque.push(std::array{release(t)});
        }
        while (pop()) {
        }
    };
    const auto steal = [&] {
        std::array<closure, 2> loot{};
        if (deque.size() == 0)
            model::yield();
        for (closure& c : std::span(loot).first(deque.steal(loot)))
            run(c);
    };
    race({own, steal, steal});
    expect(deque.empty());
    for (const probe& p : probes)
        expect(p.runs() == 1);
}

SLUICE_MODEL_CHECK(task_is_fetched_or_popped_once) {
    open_queue q;
    std::array<probe, 5> probes;
    const auto submit = [&] {
        for (probe& p : probes)
            expect(q.accepts(p.make_task()));
    };
    const auto fetch = [&] {
        auto& fifo = static_cast<fifo_queue&>(q.tasks);
        std::array<closure, 2> batch{};
        for (int i = 0; i < 3; ++i) {
            for (closure& c : std::span(batch).first(fifo.may_have_more(false) ? fifo.pop_batch(batch) : 0))
                run(c);
        }
    };
    race({submit, fetch, [&] { q.drain(); }});
    q.drain();
    for (const probe& p : probes)
        expect(p.runs() == 1);
}

SLUICE_MODEL_CHECK(task_is_evicted_or_taken_once) {
    std::array<tracked_job, 3> jobs;
    open_queue q(2);
    expect(q.accepts(jobs[0].make_task()));
    expect(q.accepts(jobs[1].make_task()));
    const job* evicted = nullptr;
    const auto displace = [&] { // as admission::displace_oldest does it
        task victim;
        if (closure c{}; q.tasks.evict(c)) {
            evicted = job_in(c);
            job_in(c)->set_reason(errc::evicted, nullptr);
            victim = adopt(c);
        }
        expect(q.accepts(jobs[2].make_task(), victim ? push_mode::if_open : push_mode::always));
    };
    race({displace, [&] { q.run_one(); }, [&] { q.run_one(); }});
    q.drain();
    for (const tracked_job& j : jobs) {
        j.expect_outcome(&*j == evicted ? errc::evicted : errc{});
        expect(j.runs() == (&*j == evicted ? 0 : 1));
    }
    q.expect_room(2);
}

SLUICE_MODEL_CHECK(closed_guard_has_no_users) {
    call_guard guard;
    model::var hook(1);
    const auto use = [&] {
        if (const call_guard::pass alive(guard); alive)
            expect(hook.get() == 1);
    };
    const auto destroy = [&] {
        guard.close();
        hook.set(0);
    };
    race({use, use, destroy});
}

// oldest() moves entries from Boost's queue to a list in front of it.
SLUICE_MODEL_CHECK(lockfree_queue_keeps_its_order, 2) {
    open_queue q(3, queue_kind::lockfree);
    model::var next;
    for (int number = 0; number < 3; ++number) {
        expect(q.accepts(task([&next, number] {
            expect(next.get() == number);
            next.increment();
        })));
    }
    const auto look = [&] {
        q.tasks.oldest();
        q.tasks.oldest();
    };
    race({[&] { q.drain(); }, look});
    expect(next.get() == 3);
    q.expect_room(3);
}

// A reference that is dropped twice shows as a use after free, and one that is never dropped as a leak.
SLUICE_MODEL_CHECK(borrowed_label_stays_alive) {
    struct labelled_job final : job {
        model::var text{1};
    };
    label_slot slot;
    const auto work = [&] {
        slot.show(new labelled_job);
        slot.show(new labelled_job);
        slot.show(nullptr);
    };
    const auto read = [&] {
        for (int i = 0; i < 2; ++i) {
            if (const job_ptr j = slot.read())
                expect(static_cast<labelled_job&>(*j).text.get() == 1);
        }
    };
    race({work, read});
    expect(!slot.read());
}

} // namespace
} // namespace sluice::detail
