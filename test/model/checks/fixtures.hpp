#pragma once

#include "model.hpp"
#include "queue/fifo_queue.hpp"
#include "workers/work_count.hpp"

#include <sluice/detail/make_job.hpp>

namespace sluice::detail {

using model::expect;
using model::race;
using push_mode = task_queue::push_mode;
using push_result = task_queue::result;

// Small enough that three tasks cross a chunk. But only a chunk of the usual size lets pushes go unchecked.
inline constexpr fifo_queue::shape tiny_shape{.chunk_slots = 2};

// A deadline that the clock never reaches. The model lets a wait for it time out at any step.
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
        expect(job_->reached(milestone::finished));
        expect(releases_.get() == 1);
        expect(job_->outcome.error() == why);
        expect(job_->outcome.succeeded() == (why == errc{}));
        if (why == errc{}) {
            expect(runs() == 1);
            expect(value_of<answer>(*job_).value.get() == answer::expected);
        }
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

// The consumers of a queue, of whom none sleeps.
class no_sleepers final : public consumer_signal {
    void wake_one() noexcept override {}
};

enum class queue_kind { fifo, lockfree, priority };

inline std::unique_ptr<task_queue> make_open(queue_kind kind, consumer_signal& consumers, job_host& host,
                                             std::size_t capacity) {
    std::unique_ptr<task_queue> made;
    if (kind == queue_kind::fifo)
        made = std::make_unique<fifo_queue>(consumers, &host, capacity,
                                            model::choose(2) == 0 ? tiny_shape : fifo_queue::shape());
    else
        made = (kind == queue_kind::lockfree ? make_lockfree_queue : make_priority_queue)(consumers, host, capacity);
    made->set_open(true);
    return made;
}

// A service's queue, open, and with no workers but the actors of the check.
class open_queue final : private job_host {
public:
    explicit open_queue(std::size_t capacity = SIZE_MAX, queue_kind kind = queue_kind::fifo)
        : owned_(make_open(kind, consumers, *this, capacity)), tasks(*owned_) {}

    push_result push(task t, push_mode mode = push_mode::if_open) { return tasks.push(t, mode); }
    bool accepts(task t, push_mode mode = push_mode::if_open) {
        return push(std::move(t), mode) == push_result::queued;
    }

    bool run_one() {
        closure c{};
        if (!tasks.pop(c, false))
            return false;
        run(c);
        return true;
    }

    // As task_queue::pop_if_any does it.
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
    no_sleepers consumers;

private:
    const std::unique_ptr<task_queue> owned_;

public:
    task_queue& tasks;

private:
    void withdraw(job& j, errc) noexcept override { tasks.withdraw(j); }
};

} // namespace sluice::detail

// Defines and registers a check, with its cost if that is not 1.
#define SLUICE_MODEL_CHECK(name, ...)                                                                                  \
    void name();                                                                                                       \
    const model::check name##_entry(#name, name __VA_OPT__(, ) __VA_ARGS__);                                           \
    void name()
