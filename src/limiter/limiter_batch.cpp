// What a limiter gives its executor to run.

#include "limiter/limiter_core.hpp"

namespace sluice::detail {
namespace {

// Says when a batch must end, so that the executor's other handlers get their turn.
class batch_budget {
public:
    // The batches that are queued share `most_tasks`, since another handler waits behind them all. One that may run
    // only one task needs no clock.
    batch_budget(std::size_t tasks_in_sight, std::size_t batches) noexcept
        : share_(most_tasks / batches),
          end_(std::min(tasks_in_sight, share_) > 1 ? clock::now() + longest : time_point::min()) {}

    // To be called after each task. The clock costs as much as a small task, so it is read after 1, 2, 4 and 8.
    bool allows_another() noexcept {
        if (end_ == time_point::min() || ++tasks_ == share_)
            return false;
        if (tasks_ < next_reading_)
            return true;
        next_reading_ *= 2;
        return clock::now() < end_;
    }

private:
    static constexpr unsigned most_tasks = 16;
    static constexpr std::chrono::microseconds longest{50};

    const std::size_t share_;
    const time_point end_;
    unsigned tasks_ = 0;
    unsigned next_reading_ = 1;
};

} // namespace

void limiter_core::run_batch(std::size_t lane) noexcept {
    entry_line& ready = slots_.ready(lane);
    parts_.entrance.shed_stale_tasks();
    job_ptr current; // `active_` shows the job until end(), so it is let go later, and with no lock held
    locked_call lock(*this);
    for (batch_budget budget(slots_.size(), lanes_.pending(lane));;) {
        --lanes_.pending(lane);
        if (wants_disposal_on(lane))
            disposals_.destroy_all(lock);
        if (ready.empty() || state_ >= run_state::stop)
            break;
        const slot held = ready.front().held;
        closure c;
        if (!begin(ready.front(), c))
            break;
        limiter_run run(*this, limiter_run::finisher::batch);
        active_.add(run, c, held);
        lock.unlock();
        current.reset(job_in(c), false);
        parts_.entrance.made_room();
        {
            const inside_task in_task(*this);
            current ? run_job(*current, &context_, run) : run_task(c, &context_, run);
        }
        const bool goes_on = budget.allows_another();
        parts_.entrance.shed_stale_tasks();
        lock.lock();
        end(run);
        if (!goes_on || (ready.empty() && !slots_.can_grant(rate_time())))
            break;
        ++lanes_.pending(lane); // so that no batch is posted for the task that this one is about to take
        dispatch(lock);
    }
    lanes_.batch_ended();
    follow_up(lock);
}

// Unless the batch was one too many, a task goes with it.
void limiter_core::batch_dropped(std::size_t lane) noexcept {
    locked_call lock(*this);
    --lanes_.pending(lane);
    if (entry_line& ready = slots_.ready(lane); ready.size() > lanes_.pending(lane)) {
        if (closure c = slots_.remove(ready.front()); claim(c)) {
            task lost = adopt(c);
            lock.unlock();
            parts_.entrance.withdraw(lost, fate::cancelled, errc::shut_down);
            lost = {};
            lock.lock();
        }
    }
    disposals_.destroy_all(lock);
    lanes_.batch_ended();
    follow_up(lock);
}

} // namespace sluice::detail
