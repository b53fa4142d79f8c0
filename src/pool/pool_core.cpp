// The life of a thread_pool's threads. How tasks reach them is in pool_scheduling.cpp.

#include "pool/pool_core.hpp"

#include "core/thread.hpp"

namespace sluice::detail {

pool_core::pool_core(boost::asio::execution_context& context, std::size_t threads, std::string name,
                     error_handler on_error)
    : engine(context, std::move(name), std::move(on_error)), size_(threads) {
    // The lanes for an absurd number would fill the memory before the first thread failed to start.
    if (threads > (std::size_t{1} << 16))
        throw std::system_error(std::make_error_code(std::errc::resource_unavailable_try_again),
                                "sluice: a thread_pool has at most 65536 threads");
    for (std::size_t i = 0; i < std::max<std::size_t>(threads, 1); ++i) {
        lane& l = *lanes_.emplace_back(std::make_unique<lane>(lot()));
        l.owner.own = threads > 1 ? &l : nullptr;
        l.owner.next_inbox = l.owner.suspect = i;
        l.inbox.set_open(true);
    }
    thread_count_.set(threads);
    departed_.largest_threads = threads;
}

void pool_core::start() {
    threads_.reserve(size_);
    for (std::size_t i = 0; i < size_; ++i) {
        pool_worker& w = lanes_[i]->owner;
        w.seat = &lot().enrol();
        const auto body = [this, &w, pin = shared_from_this()] { serve(w); };
        threads_.push_back(launcher_.start(name() + '-' + std::to_string(i + 1), body));
    }
}

void pool_core::attach() {
    const auto pin = shared_from_this();
    pool_worker w;
    w.seat = &lot().enrol();
    std::unique_lock lock(roster_mutex_);
    attached_.push_back(w);
    thread_count_.add();
    departed_.largest_threads = std::max(departed_.largest_threads, threads());
    lock.unlock();

    serve(w);

    lock.lock();
    w.add_to(departed_);
    departed_.submitted += w.local_posts.get();
    attached_.erase(attached_.iterator_to(w));
    detached_.notify_all();
}

void pool_core::stop() noexcept {
    stopped_.store(true);
    lot().wake_all();
    release_idle_waiters();
}

bool pool_core::ends_when_quiet() noexcept {
    // A completion is queued before its work ends, so the queues are asked again after the count.
    if (!joining_.load() || outstanding().any() || has_work())
        return false;
    stopped_.store(true);
    release_idle_waiters();
    return true;
}

void pool_core::join() noexcept {
    joining_.store(true);
    outstanding().watch(true);
    lot().check_quiet();
    const std::lock_guard lock(join_mutex_);
    for (os_thread& t : threads_)
        t.join();
    threads_.clear();
}

void pool_core::end_threads() noexcept {
    const worker* self = orphan_this_worker();
    stop();
    join();
    std::unique_lock lock(roster_mutex_);
    detached_.wait(lock, [&] { return attached_.empty() || (attached_.size() == 1 && &attached_.front() == self); });
}

void pool_core::refuse_posts() noexcept {
    for (const auto& l : lanes_)
        l->inbox.set_open(false);
}

bool pool_core::discard_one() noexcept {
    closure c{};
    for (const auto& l : lanes_) {
        if (l->inbox.pop(c, false) || l->deque.pop(c, true)) {
            c.ops->drop(c);
            return true;
        }
    }
    return false;
}

statistics pool_core::stats() const {
    std::unique_lock lock(roster_mutex_);
    statistics s = departed_;
    for (const worker& w : attached_) {
        w.add_to(s);
        s.submitted += static_cast<const pool_worker&>(w).local_posts.get();
    }
    lock.unlock();
    s.threads = threads();
    for (const auto& l : lanes_)
        l->owner.add_to(s);
    for (const auto& l : lanes_)
        s.submitted += l->inbox.accepted() + l->owner.local_posts.get();
    s.queued = excess(s.submitted, s.completed + s.active);
    return s;
}

} // namespace sluice::detail
