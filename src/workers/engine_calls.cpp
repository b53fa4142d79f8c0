#include "workers/engine.hpp"

#include <sluice/detail/job.hpp>

namespace sluice::detail {
namespace {

// Ends its job when it is destroyed, whether or not it ran.
struct blocking_call {
    void operator()() { work(); }

    task ends_wait;
    task work;
};

bool may_run_inline(const engine& e) noexcept {
    return e.is_worker() && !this_worker_binding.self->in_reactor;
}

} // namespace

void post(engine& e, task&& t) {
    e.post_in_order(std::move(t));
}

void defer(engine& e, task&& t) {
    e.defer(std::move(t));
}

void dispatch(engine& e, task&& t) {
    if (!may_run_inline(e))
        return e.post(std::move(t));
    closure& c = closure_of(t);
    if (expects_handler(e))
        run_handler([&c] { c.ops->run(c); });
    else
        e.run_inline(c);
    c.ops = nullptr;
}

bool expects_handler(const engine& e) noexcept {
    const worker* const self = this_worker_binding.self;
    return may_run_inline(e) && self->io && self->io->expects_handler();
}

void hold_exception() noexcept {
    this_worker_binding.self->io->hold_exception();
}

void run_blocking(engine& e, task&& t) {
    if (e.is_worker()) {
        closure c = release(t);
        return e.run_inline(c);
    }
    const job_ptr done(new job);
    e.post(task(blocking_call{to_task(done), std::move(t)}));
    wait_until_finished(*done);
}

bool is_worker(const engine& e) noexcept {
    return e.is_worker();
}

std::size_t occupancy(const engine& e) noexcept {
    return e.threads();
}

boost::asio::execution_context& context_of(engine& e) noexcept {
    e.expect_io();
    return e.context();
}

} // namespace sluice::detail
