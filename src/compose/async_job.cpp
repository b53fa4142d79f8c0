#include <sluice/detail/async_job.hpp>

#include "core/report.hpp"
#include "task/context.hpp"

namespace sluice::detail {
namespace {

struct attempt {
    const async_job_base* operation = nullptr;
    int exceptions = 0; // in flight when it began
};

constinit thread_local attempt current_attempt;

} // namespace

bool async_job_base::hand_over(void (*post)(void*), void* context) noexcept {
    const scoped_value posting(current_attempt, {this, std::uncaught_exceptions()});
    return persist("a completion handler's executor", [&] { post(context); });
}

// An executor that has been shut down also destroys the function object inside the call, but without throwing.
bool async_job_base::is_being_returned() const noexcept {
    return current_attempt.operation == this && std::uncaught_exceptions() > current_attempt.exceptions;
}

void async_job_canceller::operator()(boost::asio::cancellation_type type) const {
    using boost::asio::cancellation_type;
    const job_ptr j = target; // the completion may reuse the slot, and so destroy this object
    if (!j || type == cancellation_type::none)
        return;
    if (ticket == 0) {
        // Total cancellation promises no side effects, which only a task that has not started can keep.
        j->interrupt((type & (cancellation_type::terminal | cancellation_type::partial)) != cancellation_type::none);
    } else if (auto* operation = static_cast<async_job_base*>(j->detach(ticket))) {
        operation->aborted = true;
        operation->wake();
    }
}

} // namespace sluice::detail
