#pragma once

#include "model.hpp"
#include "queue/fifo_queue.hpp"

#include <sluice/detail/callable_job.hpp>

namespace sluice::detail {

using model::expect;
using model::race;
using entrance = task_queue::entrance;
using push_result = task_queue::result;

// Small enough that three tasks cross a chunk, and one cancel can sweep.
inline constexpr fifo_queue::shape tiny_shape{.chunk_slots = 2, .sweep_from = 1};

// A deadline that the real clock never reaches. The model lets a wait for it time out at any step.
inline constexpr time_point some_day = never - std::chrono::hours(1);

inline void run(closure& c) {
    c.ops->run(c);
}

// Counts the runs of a task. Its maker writes the count, so a runner that is not ordered after the maker is reported.
class probe {
public:
    task make_task() {
        runs_.set(0);
        return task([this] { runs_.increment(); });
    }

    int runs() const { return runs_.get(); }

private:
    model::var runs_;
};

// A job's result. It is written when it is made and when it is destroyed.
struct answer {
    static constexpr int expected = 42;

    explicit answer(int v) : value(v) {}
    model::var value;
};

// A job with counts of what became of its callable.
class tracked_job {
public:
    tracked_job() : job_(make_job<answer>(body{capture(this)})) {}
    tracked_job(const tracked_job&) = delete;

    job* operator->() const noexcept { return job_.get(); }
    job& operator*() const noexcept { return *job_; }
    task make_task() const { return to_task(job_); }
    int runs() const { return runs_.get(); }

    // Once the job has finished: it ran or it did not, as its outcome says, and its captures have gone once.
    void expect_outcome(errc why) const {
        expect(job_->reached(milestone::finished) && releases_.get() == 1);
        expect(job_->error() == why && job_->succeeded() == (why == errc{}));
        if (why == errc{})
            expect(runs() == 1 && value_of<answer>(*job_).value.get() == answer::expected);
    }

private:
    struct count_release {
        void operator()(tracked_job* j) const { j->releases_.increment(); }
    };

    using capture = std::unique_ptr<tracked_job, count_release>;

    struct body {
        int operator()() const {
            owner->runs_.increment();
            return answer::expected;
        }

        capture owner;
    };

    model::var runs_;
    model::var releases_;
    job_ptr job_;
};

// The client of a lot in which nobody sleeps.
class no_sleepers : public parking_lot::client {
    bool has_work() noexcept override { return false; }
    bool on_quiet() noexcept override { return false; }
    void wait_in_reactor() noexcept override {}
    void interrupt_reactor() noexcept override {}
    void reset_reactor() noexcept override {}
};

// A service's queue with its door open, and with no workers but the actors of the check.
class open_queue final : private job_host, private no_sleepers {
public:
    explicit open_queue(std::size_t capacity = SIZE_MAX) : tasks(lot, this, capacity, tiny_shape) {
        tasks.set_door(true);
    }

    push_result push(task t, entrance by = entrance::door) { return tasks.push(t, by); }
    bool accepts(task t, entrance by = entrance::door) { return push(std::move(t), by) == push_result::queued; }

    bool run_one() {
        closure c{};
        if (!tasks.pop(c, false))
            return false;
        run(c);
        return true;
    }

    // As service_core::shutdown_now does it.
    void drain() {
        while (!tasks.empty()) {
            if (!run_one())
                model::yield();
        }
    }

    // Capacity that was lost, or given back twice, shows in how many more tasks fit.
    void expect_room(int room) {
        for (; room > 0; --room)
            expect(accepts(task([] {})));
        expect(push(task([] {})) == push_result::full);
    }

    work_count work;
    parking_lot lot{*this, work};
    fifo_queue tasks;

private:
    void withdraw(job& j, errc) noexcept override { tasks.withdraw(j); }
};

} // namespace sluice::detail

// Defines and registers a check.
#define SLUICE_MODEL_CHECK(name)                                                                                       \
    void name();                                                                                                       \
    const model::check name##_entry(#name, name);                                                                      \
    void name()
