#pragma once

#include "schedule/schedule_core.hpp"

namespace sluice::detail {

// The tasks that a service holds outside its queue until they are due: those of a scheduled_executor_service.
class scheduled_work : public schedule_core {
public:
    using schedule_core::schedule_core;

    // The first task that is due at `now`, stamped with its due time; or an empty one.
    virtual task take_due_task(time_point now, bool with_periodic) noexcept = 0;
    virtual void on_shutdown() noexcept = 0;
    // Makes a shutdown cancel the periodic tasks, whatever the policy said.
    virtual void end_series_at_shutdown() noexcept = 0;
};

} // namespace sluice::detail
