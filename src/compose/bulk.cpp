#include "compose/job_set.hpp"

#include "service/service_core.hpp"

#include <sluice/detail/interruptible_wait.hpp>

namespace sluice {
namespace {

using detail::job_ptr;
using detail::job_set;

// A rejection handler may keep the caller past its deadline, so then another thread has to watch the time.
job_ptr cancel_at(detail::service_core& core, job_set& set, detail::time_point deadline) {
    if (deadline == detail::never || !core.handler_may_block())
        return nullptr;
    try {
        return core.set_alarm(deadline, [set = set.shared_from_this()](detail::job&) { set->cancel(); });
    } catch (const std::system_error&) {
        std::rethrow_exception(core.refusal(errc::thread_start_failed));
    }
}

// Offers jobs until `offer_until`, and waits for them until `deadline`. However it ends, all have finished.
void run(executor_service& service, job_set& set, const std::vector<job_ptr>& jobs, detail::time_point offer_until,
         detail::time_point deadline) {
    const detail::on_exit cancel_rest([&] {
        set.finish();
        for (const job_ptr& j : jobs)
            j->cancel_unstarted(errc::cancelled);
    });
    const job_ptr alarm = cancel_at(*detail::service_access::core(service), set, deadline);
    const detail::on_exit disarm([&] { alarm ? signal(*alarm) : void(); });
    const std::stop_token stop = this_task::get_stop_token();
    const std::stop_callback on_stop(stop, [&set] { set.cancel(); });
    for (const job_ptr& j : jobs) {
        if (offer_until != detail::never && detail::clock::now() >= offer_until)
            break;
        set.add(service, j);
    }
    set.wait(deadline);
    if (stop.stop_requested() && !jobs.empty())
        detail::throw_stop_requested();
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
    job_ptr decider = set->conclude();
    // The deadline may have come between a success and the set's hearing of it.
    const auto winner = std::find_if(jobs.begin(), jobs.end(), [](const job_ptr& j) { return j->succeeded(); });
    if (winner != jobs.end() && !(decider && decider->succeeded()))
        decider = *winner;
    const auto was_cut_short = [](const job_ptr& j) { return j->error() == errc::cancelled; };
    if (!decider || (!decider->succeeded() && std::any_of(jobs.begin(), jobs.end(), was_cut_short)))
        detail::throw_error(errc::timed_out, "invoke_any");
    return static_cast<std::size_t>(std::find(jobs.begin(), jobs.end(), decider) - jobs.begin());
}

} // namespace sluice
