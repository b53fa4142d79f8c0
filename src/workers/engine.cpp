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
      cpus_(available_cpus()), reactor_(context, *this) {}

constinit thread_local spare_work this_thread_spare_work;

void add_work(engine_ref e) noexcept {
    this_thread_spare_work.units = std::max<std::ptrdiff_t>(this_thread_spare_work.units, 0); // it may be overdrawn
    if (e)
        (*e).add_work();
}

void remove_work(engine_ref e) noexcept {
    (*e).remove_work();
}

void engine::add_work() noexcept {
    if (work_.add())
        on_work_changed();
}

void engine::settle_work(worker& w) noexcept {
    // If announced work is left, whoever ends that sees Asio's count at zero.
    if (reactor_.subtract_ended(*w.io) && work_.is_watched_and_zero())
        on_work_changed();
    if (const std::ptrdiff_t units = std::exchange(this_thread_spare_work.units, 0); units > 0)
        remove_work(static_cast<std::size_t>(units));
}

void engine::remove_work(std::size_t units) noexcept {
    if (work_.try_remove(units))
        return;
    const std::shared_ptr<engine> pin = shared_from_this();
    work_.remove(units);
    on_work_changed();
    const std::lock_guard lock(idle_mutex_);
    if (!work_.any())
        kept_for_work_.reset();
}

void engine::poll(worker& w) noexcept {
    if (reactor_.has_queued_events())
        return;
    // Asio asks epoll for 128 events at a time, of which two may be its own. The bound ends the loop under a stream.
    constexpr std::size_t full_batch = 126;
    for (long left = reactor_.pending(); left > 0;) {
        const std::size_t found = poll_once(w);
        left = found < full_batch ? 0 : left - static_cast<long>(found);
    }
}

std::size_t engine::poll_once(worker& w) noexcept {
    return reactor_.pending() > 0 && reactor_.poll() ? post_ready(w) : 0;
}

void engine::wait_in_reactor(time_point deadline) noexcept {
    this_worker_binding.self->holds_ready_io = reactor_.wait(deadline);
}

std::size_t engine::post_ready(worker& w) noexcept {
    const scoped_value inside(w.in_reactor, true);
    const std::size_t posted = post_all(reactor_.ready());
    reactor_.release();
    return posted;
}

void engine::post_behind_deferred(task&& t) {
    keep_order_on_one_thread();
    post(std::move(t));
}

void engine::post_finished(operation_list& finished) noexcept {
    keep_order_on_one_thread();
    post_all(finished);
}

BOOST_FORCEINLINE std::size_t engine::push_quietly(operation_list& operations) noexcept {
    const auto fill = [&](closure& slot) { reactor_.pop_into(operations, slot); };
    fifo_queue* const queue = plain_queue_;
    std::size_t pushed = 0;
    if (is_worker())
        this_worker_binding.self->posted = true;
    while (queue && !operations.empty() && queue->try_push_quietly(fill))
        ++pushed;
    return pushed;
}

void engine::post_quietly(operation_list& finished) noexcept {
    if (!must_post_deferred_first())
        push_quietly(finished);
}

std::size_t engine::post_all(operation_list& operations) noexcept {
    std::size_t posted = 0;
    for (; posted += push_quietly(operations), !operations.empty(); ++posted) {
        task completion;
        reactor_.pop_into(operations, closure_of(completion));
        try {
            post(std::move(completion));
        } catch (...) { // the task is as it was
            persist(name_, [&] { post(std::move(completion)); });
        }
    }
    return posted;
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
    worker& self = *this_worker_binding.self;
    if (self.in_reactor) // the caller is a thread factory or an error handler, and the reactor is still in use
        fail(name_, "a pool cannot be destroyed while it is queueing its I/O completions");
    if (self.io) {
        post_deferred(self);
        self.io->detach();
    }
    self.orphaned = true;
    return &self;
}

void engine::close() noexcept {
    // Destroying one thing may post another. Only what races with the closing is destroyed inside its post.
    while (discard_one()) {
    }
    refuse_posts();
    while (discard_one()) {
    }
    reactor_.close();
    lot_.await_producers();
    release_cached_blocks();
    if (is_worker() && in_strand())
        fail_on_return_to_strand(name_);

    work_.watch(true);
    const std::lock_guard lock(idle_mutex_);
    if (work_.any())
        kept_for_work_ = shared_from_this();
}

} // namespace sluice::detail
