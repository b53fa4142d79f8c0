// A limiter's slot, as it passes from one holder to the next. In most of these the last task stops the executor, so a
// slot that is lost is a deadlock.

#include "fixtures.hpp"
#include "limiter/limiter_core.hpp"
#include "limiter/permit_job.hpp"

namespace sluice::detail {
namespace {

// An execution context that the actors run.
class event_loop : public boost::asio::execution_context {
public:
    struct executor {
        template <class F>
        void execute(F f) const {
            loop->change([&] { loop->handlers_.emplace_back(std::move(f)); });
        }

        static constexpr auto query(execution::blocking_t) noexcept { return execution::blocking.never; }
        execution_context& query(execution::context_t) const noexcept { return *loop; }
        bool operator==(const executor&) const noexcept = default;

        event_loop* loop;
    };

    // Returns when it has been stopped, and has no handler left.
    void run() {
        for (std::unique_lock lock(mutex_);; lock.lock()) {
            changed_.wait(lock, [this] { return is_stopped_ || !handlers_.empty(); });
            if (handlers_.empty())
                return;
            task next = std::move(handlers_.front());
            handlers_.pop_front();
            lock.unlock();
            next();
        }
    }

    void stop() {
        change([this] { is_stopped_ = true; });
    }

private:
    template <class F>
    void change(F f) {
        const std::lock_guard lock(mutex_);
        f();
        changed_.notify_all();
    }

    mutex mutex_; // guards the rest
    condition_variable changed_;
    std::list<task> handlers_;
    bool is_stopped_ = false;
};

struct stopped_clock final : alarm_clock {
    time_point now() const noexcept override { return {}; }
};

std::shared_ptr<dispatcher> make_core(event_loop& loop, queue q) {
    return limiter_core::make({{event_loop::executor{&loop}, &loop, {}}}, {.name = "model", .queue = std::move(q)}, {},
                              std::make_shared<stopped_clock>());
}

// All that is behind a limiter with one slot.
class small_limiter {
public:
    explicit small_limiter(queue q = queue::unbounded()) : core_(make_core(loop, std::move(q))) {}

    // By now the slot must be free, and there must be only one.
    ~small_limiter() {
        loop.stop();
        loop.run();
        expect(parts().stats().active == 0);
        if (!parts().control.is_shutdown()) {
            const permit only = try_acquire();
            expect(bool(only));
            expect(parts().view.stats().queued == 0);
        }
        limiter_core::close(*core_);
    }

    service_parts& parts() { return core_->state.parts; }
    void execute(task t) { parts().entrance.offer(t, {}); }
    permit try_acquire() { return permit_job::await(*permit_job::offer(parts(), {}, offer_mode::at_once)); }
    task stopper() {
        return task([this] { loop.stop(); });
    }
    std::function<void()> runner() {
        return [this] { loop.run(); };
    }

    event_loop loop;

private:
    const std::shared_ptr<dispatcher> core_;
};

SLUICE_MODEL_CHECK(tasks_take_the_slot_in_turn, 10) {
    small_limiter l;
    model::var next;
    const auto submit = [&] {
        for (int number = 0; number < 3; ++number) {
            l.execute(task([&, number] {
                expect(next.get() == number);
                next.increment();
                if (number == 2)
                    l.loop.stop();
            }));
        }
    };
    race({l.runner(), l.runner(), submit});
}

SLUICE_MODEL_CHECK(released_slot_reaches_the_next_task, 10) {
    small_limiter l;
    permit held = l.try_acquire();
    model::var guarded;
    const auto release = [&] {
        guarded.set(1);
        held.release();
    };
    const auto submit = [&] {
        l.execute(task([&] {
            expect(guarded.get() == 1);
            l.loop.stop();
        }));
    };
    race({l.runner(), release, submit});
}

SLUICE_MODEL_CHECK(cancelled_task_passes_its_slot_on, 10) {
    tracked_job first;
    small_limiter l;
    permit held = l.try_acquire();
    l.execute(first.make_task());
    l.execute(l.stopper());
    bool cancelled = false;
    race({l.runner(), [&] { held.release(); }, [&] { cancelled = first->cancel_unstarted(errc::cancelled); }});
    first.expect_outcome(cancelled ? errc::cancelled : errc{});
}

SLUICE_MODEL_CHECK(cancelled_acquire_leaks_no_slot, 10) {
    small_limiter l;
    permit held = l.try_acquire();
    const auto ticket = permit_job::offer(l.parts(), {}, offer_mode::never_blocks);
    race({[&] { held.release(); }, [&] { ticket->interrupt(true); }});
    expect(ticket->reached(milestone::finished));
    expect(bool(permit_job::await(*ticket)) == (ticket->outcome.error() != errc::cancelled));
}

SLUICE_MODEL_CHECK(waiter_for_room_gets_the_freed_slot, 10) {
    small_limiter l(queue::handoff());
    permit held = l.try_acquire();
    race({l.runner(), [&] { held.release(); }, [&] { l.parts().entrance.offer_when_room(l.stopper()); }});
}

SLUICE_MODEL_CHECK(limiter_terminates_after_its_last_task, 10) {
    small_limiter l;
    probe p;
    l.execute(p.make_task());
    const auto shut_down = [&] {
        l.parts().shutdown();
        wait_for(*l.parts().control.termination_event(), milestone::settled);
        expect(p.runs() == 1);
        l.loop.stop();
    };
    race({l.runner(), shut_down});
}

// Either thread may be the one that frees the core.
SLUICE_MODEL_CHECK(closed_limiter_goes_with_its_last_permit, 10) {
    event_loop loop;
    auto core = make_core(loop, queue::unbounded());
    const std::weak_ptr<dispatcher> watched = core;
    permit held = permit_job::await(*permit_job::offer(core->state.parts, {}, offer_mode::at_once));
    race({[&] { held.release(); }, [&] { limiter_core::close(*std::exchange(core, nullptr)); }});
    expect(watched.expired());
}

} // namespace
} // namespace sluice::detail
