// Sleep against wake. In most of these the last task stops the pool, so one that never runs is a deadlock.

#include "pools.hpp"

namespace sluice::detail {
namespace {

SLUICE_MODEL_CHECK(task_wakes_a_sleeper, 2) {
    small_pool pool(1);
    model::var runs;
    const auto submit = [&] {
        pool.post([&] {
            runs.increment();
            if (runs.get() == 2)
                pool->stop();
        });
    };
    race({pool.worker(), submit, submit});
}

SLUICE_MODEL_CHECK(blocked_task_does_not_hold_up_the_next, 2) {
    timed_pool pool(static_cast<queue_kind>(model::choose(3)));
    event second_ran;
    const auto submit = [&] {
        pool.post(task([&] {
            second_ran.wait();
            pool.stop();
        }));
        pool.post(task([&] { second_ran.raise(); }));
    };
    race({pool.actor(), pool.actor(), submit});
}

// The first task of a priority makes a queue that the worker's last look did not know of.
SLUICE_MODEL_CHECK(new_priority_wakes_a_sleeper, 2) {
    timed_pool pool(queue_kind::priority);
    race({pool.actor(), [&] { pool.post(task([&] { pool.stop(); })); }});
}

SLUICE_MODEL_CHECK(blocked_owner_is_robbed, 2) {
    small_pool pool(2, order::any);
    event child_ran;
    const auto submit = [&] {
        pool.post([&] {
            pool.post([&] { child_ran.raise(); });
            child_ran.wait();
            pool->stop();
        });
    };
    if (model::choose(2) == 0) {
        submit();
        race({pool.worker(), pool.worker()});
    } else { // the owner has slept first
        race({pool.worker(), pool.worker(), [&] { pool->wait_idle(), submit(); }});
    }
}

SLUICE_MODEL_CHECK(stop_wakes_every_sleeper, 2) {
    small_pool pool(2);
    race({pool.worker(), pool.worker(), [&] { pool->stop(); }});
}

SLUICE_MODEL_CHECK(posts_keep_their_order_across_the_first_io_object, 2) {
    small_pool pool(1);
    model::var runs;
    const auto submit = [&] {
        pool.post([&] { runs.increment(); });
        pool.post([&] {
            expect(runs.get() == 1);
            pool->stop();
        });
    };
    race({pool.worker(), submit, [&] { pool.io.begin_operation(); }});
}

SLUICE_MODEL_CHECK(new_io_finds_a_poller, 2) {
    small_pool pool(1);
    const auto do_io = [&] {
        pool.io.begin_operation();
        pool.io.finish_operation(task([&] { pool->stop(); }));
    };
    race({pool.worker(), do_io});
}

// The task that blocks is posted, or is itself a completion, which the poller takes.
SLUICE_MODEL_CHECK(blocked_task_does_not_hold_up_io, 2) {
    small_pool pool(2);
    event io_done;
    const auto complete = [&](auto handler) {
        pool.io.begin_operation();
        pool.io.finish_operation(task(handler));
    };
    const auto block = [&] {
        complete([&] { io_done.raise(); });
        io_done.wait();
        pool->stop();
    };
    const auto submit = [&] {
        if (model::choose(2) == 0)
            pool->wait_idle();
        model::choose(2) == 0 ? pool.post(block) : complete(block);
    };
    race({pool.worker(), pool.worker(), submit});
}

SLUICE_MODEL_CHECK(idle_means_every_task_has_run, 2) {
    small_pool pool(2);
    probe p;
    const auto submit_and_wait = [&] {
        if (model::choose(2) == 0) // it may be the first I/O object, of which no sleeper knows
            pool.io.begin_operation();
        pool.post(p.make_task());
        pool->wait_idle();
        expect(p.runs() == 1);
        pool->stop();
    };
    race({pool.worker(), pool.worker(), submit_and_wait});
}

// A work guard ends on another thread, or in a task, whose worker keeps that unit until it is about to sleep.
SLUICE_MODEL_CHECK(join_waits_for_work_and_no_longer, 2) {
    small_pool pool(1);
    probe p;
    const engine_ref guarded(*pool.operator->());
    work_started(guarded);
    const auto finish = [&] {
        pool.post(p.make_task());
        if (model::choose(2) == 0)
            work_finished(guarded);
        else
            pool.post([&] { work_finished(guarded); });
    };
    race({pool.worker(), [&] { pool->join(); }, finish});
    expect(p.runs() == 1);
}

SLUICE_MODEL_CHECK(consumers_outlive_the_wake_up) {
    struct one_sleeper final : consumer_signal {
        one_sleeper() { idle_.store(one_asleep); }
        void wake_one() noexcept override { expect(exists.load() == 1); }

        atomic<int> exists{1};
    } consumers;
    fifo_queue tasks(consumers);
    tasks.set_open(true);
    const auto run_and_destroy = [&] {
        closure c{};
        while (!tasks.pop_if_any(c))
            model::yield();
        run(c);
        tasks.set_open(false); // as engine::close() does it
        consumers.await_producers();
        consumers.exists.store(0);
    };
    task t([] {});
    race({run_and_destroy, [&] { tasks.push(t, push_mode::if_open); }});
}

} // namespace
} // namespace sluice::detail
