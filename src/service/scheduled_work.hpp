#pragma once

#include <sluice/detail/job.hpp>

#include <vector>

namespace sluice::detail {

// The tasks that a service holds outside its queue until they are due: those of a scheduled_executor_service.
class scheduled_work {
public:
    enum class kinds : unsigned char { all, one_shots };

    // These take no lock.
    virtual time_point first_due(kinds which) const noexcept = 0;
    virtual std::size_t waiting() const noexcept = 0;
    // Each periodic run counts as one more.
    virtual std::uint64_t accepted() const noexcept = 0;
    // The periodic tasks that are waiting or running.
    virtual std::size_t series() const noexcept = 0;

    // The first task that is due at `now`, stamped with its due time; or an empty one.
    virtual task take_due_task(time_point now, kinds which) noexcept = 0;
    virtual void on_shutdown() noexcept = 0;
    // Makes a shutdown cancel the periodic tasks, whatever the policy said.
    virtual void end_series_at_shutdown() noexcept = 0;
    // Fills `out`, which is empty, and leaves it as much spare capacity as it had.
    virtual void hand_back(std::vector<task>& out) = 0;

protected:
    ~scheduled_work() = default;
};

} // namespace sluice::detail
