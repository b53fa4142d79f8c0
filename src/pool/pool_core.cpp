// The life of a thread_pool's threads. How tasks reach them is in pool_scheduling.cpp.

#include "pool/pool_core.hpp"

#include <boost/assert.hpp>

namespace sluice::detail {

pool_core::pool_core(boost::asio::execution_context& context, std::size_t threads, thread_pool_options settings)
    : engine(context, std::move(settings.name), std::move(settings.on_error)),
      on_thread_start_(std::move(settings.on_thread_start)), on_thread_stop_(std::move(settings.on_thread_stop)),
      launcher_(settings.stack_size.value("stack_size")), dependents_(context_watch::of(context)), workers_(threads) {
    dependents_->set_pool(*new failure_sink(name(), on_error()));
    if (settings.order == order::any && threads > 1) {
        local_.emplace(lot(), queue_, threads);
        for (pool_worker& w : workers_)
            w.own = &local_->add(w);
    } else {
        set_plain_queue(queue_);
    }
    queue_.set_open(true);
    thread_count_.set(threads);
    departed_.largest_threads = threads;
}

void pool_core::start() {
    threads_.reserve(workers_.size());
    for (pool_worker& w : workers_) {
        w.sleeper = &lot().enrol();
        const auto body = [this, &w, pin = shared_from_this()] { run_thread(w); };
        threads_.push_back(launcher_.start(name() + '-' + std::to_string(threads_.size() + 1), body));
    }
}

void pool_core::run_thread(pool_worker& w) noexcept {
    {
        const scoped_value in_pool(this_worker_binding, {.pool = this, .self = &w});
        call_hook(on_thread_start_);
        serve(w);
        call_hook(on_thread_stop_);
    }
    leave(w);
}

void pool_core::call_hook(const std::function<void()>& hook) const noexcept {
    try {
        if (hook)
            hook();
    } catch (...) {
        report(std::current_exception());
    }
}

void pool_core::leave(pool_worker& w) noexcept {
    lot().resign(*w.sleeper);
    const std::lock_guard lock(attached_mutex_);
    BOOST_ASSERT(threads() > 0);
    thread_count_.set(threads() - 1);
}

void pool_core::attach() {
    const auto pin = shared_from_this();
    pool_worker w;
    w.sleeper = &lot().enrol();
    std::unique_lock lock(attached_mutex_);
    attached_.push_back(w);
    thread_count_.add();
    departed_.largest_threads = std::max(departed_.largest_threads, threads());
    lock.unlock();

    {
        const scoped_value in_pool(this_worker_binding, {.pool = this, .self = &w});
        serve(w);
    }
    leave(w);

    lock.lock();
    w.add_to(departed_);
    attached_.erase(attached_.iterator_to(w));
    detached_.notify_all();
}

void pool_core::stop() noexcept {
    stopped_.store(true);
    lot().wake_all();
    release_idle_waiters();
    give_up();
}

// Nobody may be left waiting for a task that will now never run.
void pool_core::give_up() noexcept {
    queue_.set_open(false);
    set_queued_aside();
    dependents_->end();
}

bool pool_core::ends_when_quiet() noexcept {
    // A thread may post and then end its work, so the queues are asked again after the count.
    if (!joining_.load() || has_outstanding_work() || has_work())
        return false;
    stopped_.store(true);
    release_idle_waiters();
    return true;
}

void pool_core::join() noexcept {
    joining_.store(true);
    outstanding().watch(true);
    lot().check_quiet();
    std::unique_lock lock(join_mutex_);
    for (os_thread& t : threads_)
        t.join();
    threads_.clear();
    lock.unlock();
    if (stopped_.load())
        give_up();
}

void pool_core::end_threads() noexcept {
    const worker* self = orphan_this_worker();
    stop();
    join();
    std::unique_lock lock(attached_mutex_);
    detached_.wait(lock, [&] { return attached_.empty() || (attached_.size() == 1 && &attached_.front() == self); });
}

statistics pool_core::stats() const {
    std::unique_lock lock(attached_mutex_);
    statistics s = departed_;
    for (const worker& w : attached_)
        w.add_to(s);
    lock.unlock();
    s.threads = threads();
    for (const pool_worker& w : workers_)
        w.add_to(s);
    // Posts are read after the tasks that they led to.
    s.submitted = queue_.accepted() + late_posts_.load();
    for (const pool_worker& w : workers_)
        s.submitted += w.local_posts.get();
    s.queued = excess(s.submitted, s.completed + s.active);
    return s;
}

} // namespace sluice::detail
