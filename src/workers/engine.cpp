#include "workers/engine.hpp"

#include "core/recycler.hpp"

#include <sluice/available_cpus.hpp>
#include <sluice/detail/interruptible_wait.hpp>

namespace sluice::detail {
namespace {

std::string name_or_default(std::string name) {
    static constinit std::atomic<unsigned> unnamed_pools{0};
    return name.empty() ? "pool-" + std::to_string(++unnamed_pools) : std::move(name);
}

} // namespace

engine::engine(boost::asio::execution_context& context, std::string name, error_handler on_error)
    : context_(context), name_(name_or_default(std::move(name))), on_error_(std::move(on_error)),
      cpus_(available_cpus()), reactor_(context) {}

// Every I/O operation ends one unit of work and most begin another, which would bounce the count from core to core. So
// a worker keeps the units that it ends, spends them first, and settles up before it sleeps. Until then the count is
// too high, which delays nothing that does not wait for this worker anyway.
void engine::work_started() noexcept {
    if (is_worker() && this_worker_binding.self->spare_work > 0) {
        --this_worker_binding.self->spare_work;
        return;
    }
    const work_count::added was = work_.add();
    if (was == work_count::added::first_watched)
        on_work_changed();
    if (was != work_count::added::more)
        lot_.attend_reactor();
}

void engine::work_finished() noexcept {
    if (is_worker() && this_worker_binding.self->keeps_work)
        ++this_worker_binding.self->spare_work;
    else
        remove_work();
}

void engine::settle_work(worker& w) noexcept {
    for (std::size_t units = std::exchange(w.spare_work, 0); units > 0; --units)
        remove_work();
}

void engine::remove_work() noexcept {
    if (work_.try_remove())
        return;
    const std::shared_ptr<engine> pin = shared_from_this();
    work_.remove();
    on_work_changed();
    const std::lock_guard lock(idle_mutex_);
    if (!work_.any())
        kept_for_work_.reset();
}

// Completions are handed out of the reactor, never run inside it, so a handler may block, or destroy the pool.
bool engine::poll_one(worker& w) noexcept {
    const scoped_value inside(w.in_reactor, true);
    try {
        return reactor_.poll();
    } catch (...) {
        report(std::current_exception());
        return true;
    }
}

void engine::poll(worker& w) noexcept {
    for (int events = 0; events < 64 && work_.any() && poll_one(w); ++events) {
    }
}

// The handler then runs on the core that has just read its socket, and goes through no queue.
bool engine::catch_completion(worker& w, closure& out) noexcept {
    out.ops = nullptr;
    const scoped_value catching(w.catcher, &out);
    for (int events = 0; events < 4 && !out.ops && work_.any() && poll_one(w); ++events) {
    }
    return out.ops != nullptr;
}

void engine::wait_in_reactor() noexcept {
    const scoped_value inside(this_worker_binding.self->in_reactor, true);
    try {
        reactor_.wait();
    } catch (...) {
        report(std::current_exception());
    }
}

bool engine::on_quiet() noexcept {
    if (idle_waiters_.load() != 0) {
        const std::lock_guard lock(idle_mutex_);
        quiet_.notify_all();
    }
    return ends_when_quiet();
}

void engine::wait_idle() {
    refuse_worker("wait_idle()");
    ++idle_waiters_;
    const on_exit leave([this] { --idle_waiters_; });
    const std::uint64_t before = lot_.check_quiet();
    std::unique_lock lock(idle_mutex_);
    wait_interruptibly(quiet_, lock, never, [&] { return stopped_ || lot_.quiet_count() != before; });
}

void engine::release_idle_waiters() noexcept {
    const std::lock_guard lock(idle_mutex_);
    stopped_ = true;
    quiet_.notify_all();
}

void engine::refuse_worker(const char* call) const {
    if (is_worker())
        throw_error(errc::would_deadlock, call + (" on a thread of pool " + in_quotes(name_)));
}

worker* engine::orphan_this_worker() noexcept {
    if (!is_worker())
        return nullptr;
    // On the way out, these would touch Asio's services, which are about to be destroyed.
    if (in_strand() || this_worker_binding.self->in_reactor)
        fail(name_, "a pool cannot be destroyed inside one of its own strands or I/O operations");
    this_worker_binding.self->orphaned = true;
    return this_worker_binding.self;
}

void engine::close() noexcept {
    // Destroying one thing may post another. Only what races with the closing is destroyed inside its post.
    while (discard_one()) {
    }
    refuse_posts();
    while (discard_one()) {
    }
    lot_.await_producers();
    release_cached_blocks();

    work_.watch(true);
    const std::lock_guard lock(idle_mutex_);
    if (work_.any())
        kept_for_work_ = shared_from_this();
}

} // namespace sluice::detail
