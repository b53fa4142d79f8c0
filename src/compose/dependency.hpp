#pragma once

#include "core/flat_step.hpp"

#include <sluice/detail/dependent_job.hpp>

namespace sluice::detail {

// Ties a job, the result, to the jobs that it waits for. Settling passes from the inputs to the result, and cancelling
// the other way. Both take flat steps, so a chain of any length needs little stack.
//
// It is kept alive by the jobs that it is attached to, and no job owns it, so chains are not destroyed by recursion
// either.
class dependency : public recycled, public counted<dependency>, private job_waiter, private flat_step {
public:
    class input final : private job_waiter, private flat_step {
    public:
        input() noexcept : job_waiter(milestone::settled) {}

        void hold(input_reader reader) noexcept;
        void wait(dependency& owner) noexcept;
        // Stops waiting; with `cancels`, it also cancels a job that is not shared.
        void give_up(bool cancels, bool interrupts) noexcept;

        job& source() const noexcept { return *source_; }

    private:
        void wake() noexcept override { run_flat(); }
        void take_step() noexcept override;

        dependency* owner_ = nullptr;
        job* source_ = nullptr;
        outcome_reader own_;
        shared_reader shared_;
    };

    virtual ~dependency() = default;

protected:
    // It starts with one reference, which watch_result() gives to the result.
    explicit dependency(job& result) noexcept : job_waiter(milestone::finished), result_(&result) {
        add_unshared_references(1);
    }

    job& result() const noexcept { return *result_; }
    // The last step of setting it up. The object may be gone when this returns.
    void watch_result() noexcept;
    // Passes on to `in` what has become of the result.
    void release(input& in) const noexcept;

    // An exception of the result's that nobody reads goes where one of `in` would have. For the thread that decides it.
    void inherit_failures(const input& in) const noexcept;

    // These settle the result without calling its body, unless it has been cancelled.
    void pass_failure(const input& in) const noexcept;
    void pass_value(const input& in, value_transfer transfer) const noexcept;
    void fail(std::exception_ptr error) const noexcept;

    virtual void on_settled(input& in) noexcept = 0;
    virtual void on_result_finished() noexcept = 0;

private:
    void wake() noexcept override { run_flat(); }
    void take_step() noexcept override;

    const job_ptr result_;
};

} // namespace sluice::detail
