#include "future/job_set.hpp"

#include <sluice/executor_service.hpp>

namespace sluice {
namespace {

using detail::job_ptr;
using detail::job_set;

// Offers jobs until `offer_until`, and waits for them until `deadline`. However it ends, all have finished.
void run(executor_service& service, job_set& set, const std::vector<job_ptr>& jobs, detail::time_point offer_until,
         detail::time_point deadline) {
    const auto cancel_rest = [&] {
        set.finish();
        for (const job_ptr& j : jobs)
            j->cancel_unstarted(errc::cancelled);
    };
    try {
        for (const job_ptr& j : jobs) {
            if (offer_until != detail::never && detail::clock::now() >= offer_until)
                break;
            set.add(service, j);
        }
        set.wait(deadline);
    } catch (...) {
        cancel_rest();
        throw;
    }
    cancel_rest();
}

} // namespace

void executor_service::run_all(const std::vector<job_ptr>& jobs, duration timeout) {
    const detail::time_point deadline = detail::deadline_after(timeout);
    run(*this, *std::make_shared<job_set>(job_set::rule::independent), jobs, deadline, deadline);
}

std::size_t executor_service::run_any(const std::vector<job_ptr>& jobs, duration timeout) {
    if (jobs.empty())
        detail::throw_invalid_argument("invoke_any", "needs at least one callable, but the range is empty");
    const auto set = std::make_shared<job_set>(job_set::rule::first_success);
    run(*this, *set, jobs, detail::never, detail::deadline_after(timeout));
    const job_ptr decider = set->conclude();
    const auto was_cut_short = [](const job_ptr& j) { return j->error() == errc::cancelled; };
    if (!decider || (!decider->succeeded() && std::any_of(jobs.begin(), jobs.end(), was_cut_short)))
        detail::throw_error(errc::timed_out, "invoke_any");
    return static_cast<std::size_t>(std::find(jobs.begin(), jobs.end(), decider) - jobs.begin());
}

} // namespace sluice
