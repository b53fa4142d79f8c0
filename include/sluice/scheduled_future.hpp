#pragma once

/// \file
/// The future of a scheduled task.

#include <sluice/detail/scheduled_job.hpp>
#include <sluice/future.hpp>

namespace sluice {

/// A future that knows when its task is due. That of a periodic task never gets a value: it settles when the series is
/// cancelled or fails.
template <class T>
class scheduled_future : public future<T> {
public:
    /// A future that refers to no task.
    scheduled_future() noexcept = default;

    /// The time until the next run is due; negative once it is overdue.
    std::chrono::nanoseconds time_left() const {
        return dynamic_cast<detail::scheduled_job&>(this->state()).time_left();
    }

private:
    friend detail::future_access;
    explicit scheduled_future(detail::job_ptr j) noexcept : future<T>(std::move(j)) {}
};

} // namespace sluice
