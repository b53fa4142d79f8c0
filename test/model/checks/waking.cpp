// Sleep against wake. In most of these the last task stops the pool, so one that never runs is a deadlock.

#include "small_pool.hpp"

namespace sluice::detail {
namespace {

SLUICE_MODEL_CHECK(task_wakes_a_sleeper) {
    small_pool pool;
    model::var runs;
    const auto submit = [&] {
        pool.post([&] {
            runs.increment();
            if (runs.get() == 2)
                pool.stop();
        });
    };
    race({pool.worker(), submit, submit});
}

SLUICE_MODEL_CHECK(blocked_task_does_not_hold_up_the_next) {
    small_pool pool;
    event second_ran;
    const auto submit = [&] {
        pool.post([&] {
            second_ran.wait();
            pool.stop();
        });
        pool.post([&] { second_ran.raise(); });
    };
    race({pool.worker(), pool.worker(), submit});
}

SLUICE_MODEL_CHECK(blocked_owner_is_robbed) {
    small_pool pool(true);
    event child_ran;
    pool.post([&] {
        pool.post_locally([&] { child_ran.raise(); });
        child_ran.wait();
        pool.stop();
    });
    race({pool.worker(), pool.worker()});
}

SLUICE_MODEL_CHECK(stop_wakes_every_sleeper) {
    small_pool pool;
    if (model::choose(2) == 0)
        pool.work_started();
    race({pool.worker(), pool.worker(), [&] { pool.stop(); }});
}

SLUICE_MODEL_CHECK(task_wakes_the_poller) {
    small_pool pool;
    pool.work_started();
    race({pool.worker(), [&] { pool.post([&] { pool.stop(); }); }});
}

SLUICE_MODEL_CHECK(new_io_gets_a_poller) {
    small_pool pool;
    const auto start_io = [&] {
        pool.work_started();
        pool.reactor.make_ready(task([&] { pool.stop(); }));
    };
    race({pool.worker(), start_io});
}

SLUICE_MODEL_CHECK(blocked_task_does_not_hold_up_io) {
    small_pool pool;
    event io_done;
    const auto submit = [&] {
        pool.work_started();
        pool.post([&] {
            if (model::choose(2) == 0)
                pool.poll();
            pool.reactor.make_ready(task([&] { io_done.raise(); }));
            io_done.wait();
            pool.stop();
        });
    };
    race({pool.worker(), pool.worker(), submit});
}

SLUICE_MODEL_CHECK(idle_means_every_task_has_run) {
    small_pool pool;
    probe p;
    const auto submit_and_wait = [&] {
        pool.post(p.make_task());
        pool.wait_idle();
        expect(p.runs() == 1);
        pool.stop();
    };
    race({pool.worker(), pool.worker(), submit_and_wait});
}

SLUICE_MODEL_CHECK(pool_outlives_the_wake_up) {
    std::optional<small_pool> pool(std::in_place);
    const auto work_and_destroy = [&, work = pool->worker()] {
        work();
        pool->close();
        pool.reset();
    };
    race({work_and_destroy, [&] { pool->post([&] { pool->stop(); }); }});
}

} // namespace
} // namespace sluice::detail
