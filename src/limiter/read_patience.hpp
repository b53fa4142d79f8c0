#pragma once

#include <sluice/detail/job.hpp>

namespace sluice::detail {

// How long a limiter lets async_read_next wait. That is for ever until the shutdown, and only ever gets shorter.
class read_patience {
public:
    static constexpr std::chrono::seconds after_shutdown{1};

    struct terms {
        duration limit;
        job_ptr shortened; // finishes when they no longer hold
    };

    terms current() {
        const std::lock_guard lock(lock_);
        if (!terms_.shortened)
            terms_.shortened = new job;
        return terms_;
    }

    void shorten(duration limit) noexcept {
        std::unique_lock lock(lock_);
        if (limit >= terms_.limit)
            return;
        const job_ptr event = std::exchange(terms_, {limit, nullptr}).shortened;
        lock.unlock();
        if (event)
            signal(*event);
    }

private:
    terms terms_{duration::never(), nullptr};
    spin_lock lock_; // guards them
};

} // namespace sluice::detail
