#include "workers/engine.hpp"

#include "asio/contexts.hpp"
#include "core/recycler.hpp"
#include "core/thread.hpp"
#include "task/task_slot.hpp"

namespace sluice::detail {

static constinit ::std::atomic<unsigned> unnamed_pools{0};
constinit thread_local spare_work this_thread_spare_work;

engine::engine(boost::asio::execution_context& context, std::string name, error_handler on_error,
               io_driver::ordering order)
    : context_(context), name_(name.empty() ? "pool-" + std::to_string(++unnamed_pools) : std::move(name)),
      on_error_(std::move(on_error)), io_(io_driver::install(context, *this, order)),
      dependents_(context_watch::of(context)) {}

bool engine::post_through_driver(task& t) {
    if (io_->runs_operations())
        watch_future(t);
    return io_->take_post(t);
}

void engine::watch_future(task& t) {
    if (job* j = job_in(t); j && j->outcome.has_future)
        dependents_->add(*j);
}

// If enqueue() throws, the task is as it was.
void engine::queue_completion(task&& t) noexcept {
    persist(name_, [&] { enqueue(std::move(t)); });
}

bool engine::on_quiet() noexcept {
    idlers_.on_quiet();
    return ends_when_quiet();
}

void engine::wait_idle() {
    refuse_worker("wait_idle()");
    if (io_driver::is_portable &&
        !io_->has_io_objects()) // the poller counts as asleep even inside a resolver's handler
        lot_.wake_all();
    idlers_.wait(lot_);
}

void engine::refuse_worker(const char* call) const {
    if (is_worker())
        throw_error(errc::would_deadlock, call + (" on a thread of pool " + in_quotes(name_)));
}

bool engine::orphan_this_worker() noexcept {
    if (io_->is_on_asios_thread()) // which would wait for itself
        fail(name_, "a pool cannot be destroyed by a completion handler that is bound to an inline executor");
    if (!is_worker())
        return false;
    if (io_->is_collecting_here()) // the caller is a thread factory or an error handler, and the reactor is in use
        fail(name_, "a pool cannot be destroyed while it is queueing its I/O completions");
    if (in_strand() && !is_exiting()) { // when the handler returned, the strand would use the pool's destroyed services
        constexpr const char* problem = "a pool cannot be destroyed inside one of its own strands, except by exit()";
        if (platform::exit_begins_with_thread_locals)
            fail(name_, problem);
        warn(name_, problem); // this may be exit() after all
    }
    io_->end_handler();
    return this_worker_binding.self->orphaned = true;
}

void engine::close() noexcept {
    // Destroying one thing may post another. Only what races with the closing is destroyed inside its post.
    while (discard_one()) {
    }
    refuse_posts();
    while (discard_one()) {
    }
    io_->close();
    lot_.await_producers();
    release_cached_blocks();
    work_.outlive_pool();
}

} // namespace sluice::detail
