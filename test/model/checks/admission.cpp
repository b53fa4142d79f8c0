// Submitters against shutdown, the last worker's exit and the queue's bound.

#include "fixtures.hpp"

namespace sluice::detail {
namespace {

// A service with one worker, which leaves as soon as it is idle.
class lone_worker {
public:
    explicit lone_worker(open_queue& q) : q_(q) {}

    // As worker_group does it, through service_core::apply.
    bool leaves() {
        const std::lock_guard lock(mutex_);
        publish(false);
        if (q_.tasks.empty() && !q_.work.any())
            return true;
        publish(true);
        return false;
    }

    // The slow path, for a closed queue or watched work.
    void ensure_worker() {
        const std::lock_guard lock(mutex_);
        if (!has_worker_)
            publish(true);
    }

    bool has_worker() const noexcept { return has_worker_; }

private:
    void publish(bool has_worker) {
        has_worker_ = has_worker;
        q_.tasks.set_open(has_worker);
        q_.work.watch(!has_worker);
    }

    open_queue& q_;
    mutex mutex_;
    bool has_worker_ = true;
};

SLUICE_MODEL_CHECK(shutdown_leaves_no_accepted_task) {
    open_queue q;
    std::array<probe, 3> probes;
    std::array<bool, 3> accepted{};
    const auto submit = [&] {
        for (std::size_t i = 0; i < probes.size(); ++i)
            accepted[i] = q.accepts(probes[i].make_task());
    };
    const auto shut_down = [&] {
        q.tasks.set_open(false);
        q.drain();
    };
    race({submit, shut_down, [&] { q.run_one(); }});
    expect(q.tasks.empty());
    for (std::size_t i = 0; i < probes.size(); ++i)
        expect(probes[i].runs() == (accepted[i] ? 1 : 0));
}

SLUICE_MODEL_CHECK(last_worker_strands_no_task) {
    open_queue q;
    lone_worker worker(q);
    probe p;
    const auto submit = [&] {
        if (!q.accepts(p.make_task())) {
            worker.ensure_worker();
            expect(q.accepts(p.make_task(), push_mode::always));
        }
    };
    const auto work = [&] {
        while (!worker.leaves() && !q.run_one())
            model::yield();
    };
    race({submit, work});
    if (worker.has_worker())
        q.drain();
    expect(p.runs() == 1);
}

SLUICE_MODEL_CHECK(last_worker_strands_no_io) {
    open_queue q;
    lone_worker worker(q);
    const auto start_io = [&] {
        if (q.work.add())
            worker.ensure_worker();
    };
    race({start_io, start_io, [&] { worker.leaves(); }});
    expect(worker.has_worker());
    q.work.remove(1);
    expect(q.work.any());
}

SLUICE_MODEL_CHECK(watcher_hears_the_last_work_end) {
    work_count work;
    work.add();
    work.add();
    bool waits = false;
    bool told = false;
    const auto finish = [&] { // as engine::remove_work does it
        if (!work.try_remove(1)) {
            work.remove(1);
            told = true;
        }
    };
    const auto watch = [&] {
        work.watch(true);
        waits = work.any();
    };
    race({finish, finish, watch});
    expect(!work.any());
    expect(told || !waits); // to be told needlessly is harmless
}

SLUICE_MODEL_CHECK(bound_is_exact) {
    constexpr int capacity = 3;
    open_queue q(capacity, static_cast<queue_kind>(model::choose(3)));
    int accepted = 0;
    int taken = 0;
    const auto submit = [&] {
        for (int i = 0; i < 2; ++i) {
            if (q.accepts(task([] {})))
                ++accepted;
        }
    };
    const auto take = [&] {
        expect(q.tasks.size() <= capacity);
        if (model::choose(2) == 0 && q.run_one())
            ++taken;
    };
    race({submit, submit, take});
    expect(accepted >= capacity);
    expect(accepted - taken <= capacity);
    q.expect_room(capacity - (accepted - taken));
}

// waiting_line::join against admission::made_room, on a service.
SLUICE_MODEL_CHECK(blocked_submitter_misses_no_room) {
    open_queue q(1);
    expect(q.accepts(task([] {})));
    atomic<bool> has_line{false};
    bool admitted = false;
    bool line_is_served = false;
    const auto join_line = [&] {
        has_line.store(true);
        admitted = q.accepts(task([] {}), push_mode::always);
    };
    const auto make_room = [&] {
        expect(q.run_one());
        line_is_served = has_line.load();
    };
    race({join_line, make_room});
    expect(admitted || line_is_served);
}

} // namespace
} // namespace sluice::detail
