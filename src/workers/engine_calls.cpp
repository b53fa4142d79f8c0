#include "workers/engine.hpp"

#include <sluice/detail/job.hpp>

namespace sluice::detail {
namespace {

void run_inline(engine& e, task& t) noexcept {
    closure c = release(t);
    e.run_inline(c);
}

// Ends its job when it is destroyed, whether or not it ran.
struct blocking_call {
    void operator()() { work(); }

    task ends_wait;
    task work;
};

} // namespace

void post(engine& e, task&& t) {
    e.post(std::move(t));
}

void dispatch(engine& e, task&& t) {
    worker* const self = e.is_worker() ? this_worker_binding.self : nullptr;
    if (self && !self->in_reactor)
        run_inline(e, t);
    else if (self && self->catcher && !self->catcher->ops)
        *self->catcher = release(t);
    else
        e.post(std::move(t));
}

void run_blocking(engine& e, task&& t) {
    if (e.is_worker())
        return run_inline(e, t);
    const job_ptr done(new job);
    e.post(task(blocking_call{to_task(done), std::move(t)}));
    wait_until_finished(*done);
}

void work_started(engine& e) noexcept {
    e.work_started();
}

void work_finished(engine& e) noexcept {
    e.work_finished();
}

bool is_worker(const engine& e) noexcept {
    return e.is_worker();
}

std::size_t occupancy(const engine& e) noexcept {
    return e.threads();
}

boost::asio::execution_context& context_of(engine& e) noexcept {
    return e.context();
}

} // namespace sluice::detail
