#include "admission/shedder.hpp"

namespace sluice::detail {
namespace {

// Under overload some task comes of age every few microseconds. The alarm takes them in batches.
constexpr std::chrono::microseconds shortest_shed_pause{250};

} // namespace

shedder::shedder(shedding settings, task_backend& backend, std::shared_ptr<alarm_clock> timekeeper,
                 std::function<void(task)> drop)
    : backend_(backend), clock_(std::move(timekeeper)), drop_(std::move(drop)), alarm_(clock_, [this] { on_alarm(); }),
      rule_(settings) {
    if (settings.target.count() <= 0)
        throw_invalid_argument("shed.target", "must be above zero");
    if (settings.interval.count() <= 0)
        throw_invalid_argument("shed.interval", "must be above zero");
}

void shedder::sweep() noexcept {
    const time_point oldest = backend_.oldest();
    const time_point now = clock_->now();
    std::unique_lock lock(lock_);
    if (!rule_.drops(oldest, now))
        return;
    const time_point cutoff = rule_.cutoff(now);
    lock.unlock();
    backend_.expect_disposals([this, cutoff] {
        while (task stale = backend_.take_older(cutoff))
            drop_(std::move(stale));
    });
}

// Both sides change the flag by an exchange. So a submitter that finds it raised has queued its task before whoever
// lowers it next looks at the queue.
void shedder::watch() noexcept {
    while (!is_watching_.exchange(true)) {
        if (const time_point oldest = backend_.oldest(); oldest != never) {
            std::unique_lock lock(lock_);
            const time_point due = rule_.next_drop(oldest);
            lock.unlock();
            return alarm_.set(std::max(due, later(clock_->now(), shortest_shed_pause)), backend_.pin());
        }
        is_watching_.exchange(false);
        if (backend_.oldest() == never)
            return;
    }
}

// The alarm is set again first, so that a dropped task's slow destructor holds up no later sweep.
void shedder::on_alarm() noexcept {
    is_watching_.exchange(false);
    watch();
    sweep();
}

} // namespace sluice::detail
