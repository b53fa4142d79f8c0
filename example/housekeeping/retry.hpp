#pragma once

#include <sluice/scheduler.hpp>

#include <algorithm>
#include <functional>
#include <utility>

namespace example {

/// Repeats an attempt until it succeeds, waiting twice as long after each failure.
///
/// The attempt may be asynchronous: it calls failed() whenever it knows. Like keepalive, this class is used only from
/// where its scheduler runs tasks.
class retry {
public:
    struct rules {
        std::chrono::milliseconds first_delay;
        std::chrono::milliseconds longest_delay;
    };

    /// Schedules the first attempt for now.
    retry(sluice::scheduler& scheduler, rules timing, std::function<void()> attempt)
        : scheduler_(scheduler), delay_(timing.first_delay), longest_delay_(timing.longest_delay),
          attempt_(std::move(attempt)), next_(scheduler.schedule(sluice::duration(), attempt_)) {}

    retry(const retry&) = delete;
    retry& operator=(const retry&) = delete;

    ~retry() { next_.cancel(); }

    /// Schedules the next attempt. \returns how long until then.
    std::chrono::milliseconds failed() {
        next_ = scheduler_.schedule(delay_, attempt_);
        return std::exchange(delay_, std::min(2 * delay_, longest_delay_));
    }

private:
    sluice::scheduler& scheduler_;
    std::chrono::milliseconds delay_;
    std::chrono::milliseconds longest_delay_;
    std::function<void()> attempt_;
    sluice::scheduled_future<void> next_;
};

} // namespace example
