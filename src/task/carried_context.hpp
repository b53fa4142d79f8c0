#pragma once

#include "core/report.hpp"
#include "task/job_details.hpp"

namespace sluice::detail {

// The request context of one run of a job. It takes the job's value, so a task that has been accepted cannot fail here
// for want of memory. A periodic job keeps its value and lends a copy, so that each run starts afresh.
class carried_context {
public:
    // Puts the job's value in force on this thread. Returns what the user's functions threw, if anything.
    std::exception_ptr enter(job& j) noexcept {
        if (!value_ && !(j.details() && j.details()->context))
            return nullptr;
        try {
            if (!value_)
                value_ = j.is_periodic() ? j.details()->context->clone() : std::move(j.edit_details().context);
            value_->swap_with_thread();
            is_in_force_ = true;
            return nullptr;
        } catch (...) {
            return std::current_exception();
        }
    }

    // Puts the thread's own value back, and keeps the task's for the next enter(). If the task's cannot be read, the
    // task goes on without it: it must not stay on the thread, where other work would see it.
    void suspend() noexcept {
        try {
            if (is_in_force_)
                value_->swap_with_thread();
            is_in_force_ = false;
        } catch (...) {
            report({}, "a request context", std::current_exception());
            leave();
            value_.reset();
        }
    }

    // Puts the thread's own value back for good.
    void leave() noexcept {
        try {
            if (std::exchange(is_in_force_, false))
                value_->give_to_thread();
        } catch (...) {
            report({}, "a request context", std::current_exception());
        }
    }

private:
    std::unique_ptr<carried_value> value_;
    bool is_in_force_ = false;
};

} // namespace sluice::detail
