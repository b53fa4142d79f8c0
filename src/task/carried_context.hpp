#pragma once

#include "core/report.hpp"
#include "task/job_details.hpp"

namespace sluice::detail {

// The request context of one run of a job. It takes the job's value, since a copy could fail a task that has been
// accepted. A periodic job keeps its value and gives a copy, so that each run starts afresh.
class carried_context {
public:
    // Puts the job's value in force on this thread. Returns what the user's functions threw, if anything.
    std::exception_ptr enter(job& j) noexcept {
        if (!value_ && !(j.settings.details() && j.settings.details()->context))
            return nullptr;
        try {
            if (!value_)
                value_ = j.is_periodic() ? j.settings.details()->context->clone()
                                         : std::move(j.settings.edit_details().context);
            value_->enter();
            is_in_force_ = true;
            return nullptr;
        } catch (...) {
            return std::current_exception();
        }
    }

    // Keeps the task's value for the next enter(), and leaves even if that fails.
    void suspend() noexcept {
        if (is_in_force_)
            attempt(&carried_value::reread);
        leave();
    }

    // Puts the thread's own value back.
    void leave() noexcept {
        if (std::exchange(is_in_force_, false))
            attempt(&carried_value::leave);
    }

private:
    void attempt(void (carried_value::*step)()) noexcept {
        try {
            std::invoke(step, value_);
        } catch (...) {
            report({}, "a request context", std::current_exception());
        }
    }

    std::unique_ptr<carried_value> value_;
    bool is_in_force_ = false;
};

} // namespace sluice::detail
