#include "compose/job_set.hpp"

#include "core/scope.hpp"

#include <sluice/detail/bulk.hpp>
#include <sluice/detail/interruptible_wait.hpp>

namespace sluice::detail {
namespace {

// A rejection handler may keep the caller past its deadline, so then another thread has to watch the time.
std::shared_ptr<alarm> cancel_at(service_parts& service, job_set& set, time_point deadline) {
    if (deadline == never || !service.entrance.handler_may_block())
        return nullptr;
    const auto real = alarm_clock::real();
    try {
        real->start();
    } catch (const std::system_error&) {
        std::rethrow_exception(service.entrance.refusal(errc::thread_start_failed));
    }
    auto limit = std::make_shared<alarm>(real, [set = set.shared_from_this()] { set->cancel(); });
    limit->set(deadline, limit);
    return limit;
}

// Offers jobs until `offer_until`, and waits for them until `deadline`. However it ends, all have finished.
void run(service_parts& service, job_set& set, const std::vector<job_ptr>& jobs, time_point offer_until,
         time_point deadline) {
    const on_exit cancel_rest([&] {
        set.finish();
        for (const job_ptr& j : jobs)
            j->cancel_unstarted(errc::cancelled);
    });
    const auto limit = cancel_at(service, set, deadline);
    const std::stop_token stop = this_task::get_stop_token();
    const std::stop_callback on_stop(stop, [&set] { set.cancel(); });
    for (const job_ptr& j : jobs) {
        if (offer_until != never && clock::now() >= offer_until)
            break;
        set.add(service, j);
    }
    set.wait(deadline);
    if (stop.stop_requested() && !jobs.empty())
        throw_stop_requested();
}

} // namespace

void run_all(service_parts& service, const std::vector<job_ptr>& jobs, duration timeout) {
    const time_point deadline = deadline_after(timeout);
    run(service, *std::make_shared<job_set>(job_set::rule::independent), jobs, deadline, deadline);
}

std::size_t run_any(service_parts& service, const std::vector<job_ptr>& jobs, duration timeout) {
    if (jobs.empty())
        throw_invalid_argument("invoke_any", "needs at least one callable, but the range is empty");
    const auto set = std::make_shared<job_set>(job_set::rule::first_success);
    for (const job_ptr& j : jobs) // the call is there to pass over failures
        j->outcome.mark_read();
    run(service, *set, jobs, never, deadline_after(timeout));
    job_ptr decider = set->conclude();
    // The deadline may have come between a success and the set's hearing of it.
    const auto winner = std::find_if(jobs.begin(), jobs.end(), [](const job_ptr& j) { return j->outcome.succeeded(); });
    if (winner != jobs.end() && !(decider && decider->outcome.succeeded()))
        decider = *winner;
    const auto was_cut_short = [](const job_ptr& j) { return j->outcome.error() == errc::cancelled; };
    if (!decider || (!decider->outcome.succeeded() && std::any_of(jobs.begin(), jobs.end(), was_cut_short)))
        throw_error(errc::timed_out, "invoke_any");
    return static_cast<std::size_t>(std::find(jobs.begin(), jobs.end(), decider) - jobs.begin());
}

} // namespace sluice::detail
