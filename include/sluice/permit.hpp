#pragma once

/// \file
/// A place in a limiter, held by hand.

#include <sluice/detail/job.hpp>

namespace sluice {

/// One of a limiter's places. To the limiter it is a task, which ends when the permit is released or destroyed, on any
/// thread. It may outlive the limiter and its executor's context.
class permit {
public:
    /// An empty permit.
    permit() noexcept = default;

    permit(permit&&) noexcept = default; ///< Leaves the other empty.

    /// Releases the place held so far, and leaves `other` empty.
    permit& operator=(permit&& other) noexcept {
        permit taken(std::move(other));
        job_.swap(taken.job_);
        return *this;
    }

    ~permit() {
        if (job_)
            release();
    }

    /// Whether it holds a place.
    explicit operator bool() const noexcept { return job_ != nullptr; }

    /// Gives the place back, if it holds one, and leaves it empty.
    SLUICE_DECL void release() noexcept;

    /// A token that is stopped by the limiter's `shutdown_now()` or destructor, and at task_options::timeout. The place
    /// is held until it is released all the same. An empty permit's token is never stopped.
    SLUICE_DECL std::stop_token get_stop_token() const;

private:
    friend detail::permit_job;
    explicit permit(detail::job_ptr j) noexcept : job_(std::move(j)) {}

    detail::job_ptr job_;
};

} // namespace sluice
