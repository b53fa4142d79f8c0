#include "task/context.hpp"

namespace sluice::detail {

bool job::enter(job_host& host) noexcept {
    const std::lock_guard lock(lock_);
    if (reached(milestone::decided))
        return false;
    phase_ = phase::queued;
    host_ = &host;
    return true;
}

bool job::claim(const job_host& host) noexcept {
    const std::lock_guard lock(lock_);
    if (phase_ != phase::queued || host_ != &host)
        return false;
    phase_ = phase::loose;
    host_ = nullptr;
    return true;
}

bool job::start() noexcept {
    std::exception_ptr old_reason; // freed after the lock
    const std::lock_guard lock(lock_);
    if (phase_ != phase::loose)
        return false;
    phase_ = phase::running;
    old_reason.swap(exception_);
    return true;
}

bool job::is_queued() const noexcept {
    const std::lock_guard lock(lock_);
    return phase_ == phase::queued;
}

bool job::is_at(const job_host* pool) const noexcept {
    const std::lock_guard lock(lock_);
    return pool && host_ == pool && phase_ <= phase::queued;
}

bool job::complete(std::exception_ptr veto) noexcept {
    const job_frame frame(this, true);
    const bool is_veto = veto != nullptr;
    std::exception_ptr error = std::move(veto);
    try {
        if (!is_veto)
            invoke();
    } catch (...) {
        error = std::current_exception();
    }
    const bool failed = error != nullptr;
    if (repeats(error, is_veto))
        return failed;
    destroy_callable();

    std::unique_lock lock(lock_);
    phase_ = phase::ended;
    if (!reached(milestone::decided)) { // else a cancel came first, and this outcome is ignored
        succeeded_ = !failed;
        exception_.swap(error);
    }
    announce(lock, milestone::finished);
    return failed;
}

void job::set_reason(errc why, std::exception_ptr text) noexcept {
    const std::lock_guard lock(lock_);
    if (phase_ <= phase::queued) {
        reason_ = why;
        exception_.swap(text);
    }
}

void job::abandon() noexcept {
    std::unique_lock lock(lock_);
    if (phase_ == phase::loose)
        end_unstarted(lock, reason_);
}

bool job::cancel_unstarted(errc why) noexcept {
    std::unique_lock lock(lock_);
    return phase_ <= phase::queued && end_unstarted(lock, why);
}

bool job::cancel(errc why, bool stop) noexcept {
    std::unique_lock lock(lock_);
    if (reached(milestone::decided))
        return false;
    if (phase_ != phase::running)
        return end_unstarted(lock, why);
    error_ = why;
    reached_.store(milestone::decided, std::memory_order_release);
    if (stop) {
        lock.unlock();
        request_stop();
        lock.lock();
    }
    announce(lock, milestone::settled);
    return true;
}

bool job::end_unstarted(std::unique_lock<spin_lock>& lock, errc why) noexcept {
    job_host* const host = phase_ == phase::queued ? host_ : nullptr;
    const std::exception_ptr other_reason = why == reason_ ? nullptr : std::exchange(exception_, nullptr);
    phase_ = phase::ended;
    error_ = why;
    reached_.store(milestone::decided, std::memory_order_release);
    lock.unlock();
    {
        const job_frame frame(this, false);
        // The host first: a capture's destructor may destroy the pool, which waits for this withdrawal.
        if (host)
            host->withdraw(*this, why);
        destroy_callable();
    }
    lock.lock();
    announce(lock, milestone::finished);
    return true;
}

void job::interrupt(bool may_stop) noexcept {
    if (!cancel_unstarted(errc::cancelled) && may_stop)
        request_stop();
}

void job::request_stop() noexcept {
    std::unique_lock lock(lock_);
    stop_requested_ = true;
    std::stop_source source = stop_;
    lock.unlock();
    const job_frame frame(this, false); // the user's stop callbacks run here
    source.request_stop();
}

std::stop_token job::stop_token() {
    std::unique_lock lock(lock_);
    if (!stop_.stop_possible()) { // only the thread that runs the body gets here, so no one else makes one meanwhile
        lock.unlock();
        std::stop_source fresh;
        lock.lock();
        if (stop_requested_)
            fresh.request_stop();
        stop_.swap(fresh);
    }
    return stop_.get_token();
}

std::exception_ptr job::exception() const {
    return exception_ ? exception_ : make_error(error_, "the task");
}

std::exception_ptr job::take_exception() noexcept {
    try {
        return exception_ ? std::exchange(exception_, nullptr) : exception();
    } catch (...) {
        return std::current_exception();
    }
}

void job::drop_exception() noexcept {
    if (reached(milestone::decided) && exception_)
        exception_ = nullptr;
}

void job::announce(std::unique_lock<spin_lock>& lock, milestone m) noexcept {
    if (!reached(m))
        reached_.store(m, std::memory_order_release);
    job_waiter* due = nullptr; // oldest first
    for (job_waiter** link_to = &waiters_; *link_to;) {
        job_waiter* w = *link_to;
        if (w->until_ <= m) {
            *link_to = std::exchange(w->next_, due);
            due = w;
        } else {
            link_to = &w->next_;
        }
    }
    lock.unlock();
    while (due)
        std::exchange(due, due->next_)->wake();
}

void job::attach(job_waiter& w, std::uint64_t ticket) noexcept {
    std::unique_lock lock(lock_);
    if (reached(w.until_)) {
        lock.unlock();
        return w.wake();
    }
    w.ticket_ = ticket;
    w.next_ = std::exchange(waiters_, &w);
}

job_waiter* job::detach(std::uint64_t ticket) noexcept {
    const std::lock_guard lock(lock_);
    for (job_waiter** link_to = &waiters_; *link_to; link_to = &(*link_to)->next_) {
        if ((*link_to)->ticket_ == ticket)
            return std::exchange(*link_to, (*link_to)->next_);
    }
    return nullptr;
}

// A waiter's address would not do as its name: it may have been freed, and reused for another waiter on the same job.
std::uint64_t job::new_ticket() noexcept {
    static constinit std::atomic<std::uint64_t> last{0};
    return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

time_point job::help() {
    if (task_runner* pool = current_runner(); is_at(pool))
        pool->run_here(*this);
    return never;
}

} // namespace sluice::detail
