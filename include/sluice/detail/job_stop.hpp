#pragma once

#include <sluice/detail/spin_lock.hpp>

#include <mutex>
#include <stop_token>

namespace sluice::detail {

// The requests that a job should stop. A function sees the first in its token, and a coroutine is woken for each.
class SLUICE_DECL job_stop {
public:
    bool requested() const noexcept {
        const std::lock_guard lock(lock_);
        return is_requested_;
    }
    std::stop_token token();

    // For one waiter at a time. The first fails once for each request that came while there was none, and the second if
    // the waiter has been woken, or is about to be.
    bool attach(job_waiter& w) noexcept;
    bool detach() noexcept;

private:
    friend class job;

    // Records a request, and returns those who must now be told.
    std::pair<std::stop_source, job_waiter*> record_request() noexcept;

    std::stop_source source_{std::nostopstate}; // made on first use
    job_waiter* waiter_ = nullptr;
    mutable spin_lock lock_; // guards all of it
    bool is_requested_ = false;
    unsigned char unheard_ = 0;
};

} // namespace sluice::detail
