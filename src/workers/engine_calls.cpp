#include "task/task_slot.hpp"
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

} // namespace

task hosted(engine& e, task t) {
    return e.hosted(std::move(t));
}

void make_helpable(engine& pool, job& j) {
    pool.make_helpable(j);
}

void post(engine& e, task&& t) {
    e.post(std::move(t));
}

void defer(engine& e, task&& t) {
    e.defer(std::move(t));
}

void dispatch(engine& e, task&& t) {
    if (!e.may_run_inline())
        return e.post(std::move(t));
    closure& c = closure_of(t);
    this_worker_binding.self->posted = true; // what comes next comes from the workers, so none should stand back
    if (!e.io().run_if_handler(c))
        e.run_inline(c);
    c.ops = nullptr;
}

void add_work(engine_ref e) noexcept {
    this_thread_spare_work.units = std::max<std::ptrdiff_t>(this_thread_spare_work.units, 0); // it may be overdrawn
    if (e)
        (*e).outstanding().add();
}

void remove_work(engine_ref e) noexcept {
    (*e).outstanding().remove(1);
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
