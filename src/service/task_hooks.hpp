#pragma once

#include "core/call_guard.hpp"
#include "task/run.hpp"
#include "workers/engine.hpp"

#include <sluice/options.hpp>

namespace sluice::detail {

// The hooks that a service calls around each task.
class task_hooks {
public:
    // on_slow_task is called for a task unless this has gone in time.
    using slowness_watch = std::shared_ptr<void>;

    // Throws std::invalid_argument if the settings for slow tasks are wrong.
    task_hooks(engine& pool, const options& settings);

    bool any() const noexcept { return before_ || after_ || on_slow_; }
    slowness_watch watch_for_slowness(std::string_view label) noexcept;
    // Reports what before_task throws, and then throws it.
    void before(std::string_view label) const;
    // Calls after_task, and reports an exception that has no future to go to.
    void after(std::string_view label, run_result& result) const noexcept;
    // After this, on_slow_task is not called.
    void silence() noexcept { slow_hook_guard_.close(); }

private:
    engine& pool_;
    const decltype(options::before_task) before_;
    const decltype(options::after_task) after_;
    const decltype(options::on_slow_task) on_slow_;
    const duration slow_after_;
    call_guard slow_hook_guard_;
};

} // namespace sluice::detail
