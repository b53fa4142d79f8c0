#pragma once

#include "core/scope.hpp"
#include "core/thread.hpp"
#include "workers/engine.hpp"

#include <boost/assert.hpp>

#include <optional>

namespace sluice::detail {

// A worker's life: it runs what it can take, looks for more, and sleeps. `Source` is the worker's view of its pool:
//
//     bool keeps()                           between tasks: whether to go on
//     bool take(closure&), void run(closure&)
//     void spare_chains()                    for an idle worker beside a busy one: see fifo_queue::spare_chain()
//     optional<time_point> plan_sleep(since) for an idle worker: until when to sleep, or none to leave
template <class Source>
class work_loop {
public:
    // Runs `first`, if it is not empty, and goes on until the pool tells the worker to leave.
    static void run(engine& pool, Source& source, std::size_t cpus, closure first = {}) noexcept {
        BOOST_ASSERT(pool.is_worker());
        watch_for_exit();
        const scoped_value keeping_work(this_thread_spare_work, {.pool = engine_ref(pool)});
        const auto loop = [&] { work_loop(pool, source, cpus).work(first); };
        pool.io().serve(std::cref(loop));
    }

private:
    enum class found { nothing, task, io, dismissal }; // with `io`, it has run a handler already

    work_loop(engine& pool, Source& source, std::size_t cpus) noexcept
        : pool_(pool), lot_(pool.lot()), io_(pool.io()), source_(source), self_(*this_worker_binding.self),
          cpus_(cpus) {}

    void work(closure next) noexcept {
        for (found what = next.ops ? found::task : found::nothing; what != found::dismissal;) {
            if (what == found::task) [[likely]] {
                self_.posted = false;
                source_.run(next);
            }
            const bool has_io = io_.has_io_objects();
            if (has_io)
                io_.end_handler();
            if (!source_.keeps()) [[unlikely]]
                break;
            if (self_.beat.due(has_io)) [[unlikely]]
                what = look_up();
            else
                what = source_.take(next) ? found::task : search(next);
        }
        pool_.outstanding().settle();
    }

    found look_up() noexcept {
        self_.owes_a_turn = true;
        pool_.outstanding().settle();
        io_.catch_up();
        return found::io;
    }

    // The queue is asked again after `runs_io` has been read: it may hold tasks from before the first I/O object.
    BOOST_NOINLINE found search(closure& out) noexcept {
        const bool runs_io = io_.runs_operations();
        if ((runs_io || io_.collect()) && source_.take(out))
            return found::task;
        if (runs_io && io_.run_next())
            return found::io;

        lot_.begin_search();
        self_.spin.begin(lot_.searchers() <= cpus_);
        std::optional<time_point> idle_since;
        found what = found::nothing;
        while (what == found::nothing)
            what = look_or_sleep(out, idle_since);
        self_.sleep_was_refused = false;
        if (idle_since)
            self_.spin.found_after_sleeping(clock::now() - *idle_since, cpus_ > 1);
        else
            self_.spin.found_while_awake();
        if (what != found::io)
            lot_.end_search();
        return what;
    }

    found look_or_sleep(closure& out, std::optional<time_point>& idle_since) noexcept {
        // This comes before keeps(). A stop() that keeps() misses then changes the ticket, which cancels the sleep.
        const std::uint64_t ticket = lot_.ticket();
        const bool runs_io = io_.runs_operations();
        if (!source_.keeps())
            return found::dismissal;
        if (cpus_ > 1 && lot_.idle_workers() < pool_.threads())
            source_.spare_chains();
        if (source_.take(out) || (io_.collect() && source_.take(out)))
            return found::task;
        const bool must_enter_driver = runs_io && !lot_.has_poller();
        if (!must_enter_driver && !pool_.idlers().any() && self_.spin.pause(cpus_ > 1))
            return found::nothing;

        pool_.outstanding().settle();
        if (!idle_since)
            idle_since = clock::now();
        const std::optional<time_point> until = source_.plan_sleep(*idle_since);
        if (!until)
            return found::dismissal;
        if (must_enter_driver)
            return sleep_inside_driver(ticket, *until);
        sleep(ticket, *until, runs_io ? parking_lot::berth::own : parking_lot::berth::either);
        return found::nothing;
    }

    void sleep(std::uint64_t ticket, time_point until, parking_lot::berth where) noexcept {
        const bool was_refused =
            std::exchange(self_.sleep_was_refused, !lot_.park(*self_.sleeper, ticket, until, where));
        if (std::exchange(self_.sleeper->has_collected, false))
            io_.queue_collected(); // it is searching now, so these posts wake nobody
        if (was_refused && self_.sleep_was_refused)
            std::this_thread::yield(); // the work is in the hands of a thread that has been preempted
    }

    // The driver may run a handler at any moment but the sleep itself, and a handler may block. Producers would wake
    // nobody if the worker counted as searching meanwhile, so it counts as busy.
    found sleep_inside_driver(std::uint64_t ticket, time_point until) noexcept {
        const auto as_poller = [&] {
            lot_.begin_search();
            sleep(ticket, until, parking_lot::berth::reactor);
            lot_.end_search();
        };
        lot_.end_search();
        if (io_.run_next_or(std::cref(as_poller)))
            return found::io;
        lot_.begin_search();
        return found::nothing;
    }

    engine& pool_;
    parking_lot& lot_;
    io_driver& io_;
    Source& source_;
    worker& self_;
    const std::size_t cpus_;
};

} // namespace sluice::detail
