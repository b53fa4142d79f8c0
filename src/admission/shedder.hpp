#pragma once

#include "admission/shed_rule.hpp"
#include "admission/task_backend.hpp"
#include "time/alarm.hpp"

namespace sluice::detail {

// Applies a shed_rule to a service's tasks: before each one starts, and by an alarm while none does.
class shedder {
public:
    // `drop` is given each task that is shed. Throws std::invalid_argument for bad settings.
    shedder(shedding settings, task_backend& backend, std::shared_ptr<alarm_clock> timekeeper,
            std::function<void(task)> drop);

    void sweep() noexcept;
    // To be called after a task has been accepted.
    void watch() noexcept;

private:
    void on_alarm() noexcept;

    task_backend& backend_;
    const std::shared_ptr<alarm_clock> clock_;
    const std::function<void(task)> drop_;
    alarm alarm_;
    std::atomic<bool> is_watching_{false}; // the alarm is set, or whoever raised this is about to set it
    spin_lock lock_;                       // guards `rule_`
    shed_rule rule_;
};

} // namespace sluice::detail
