#include "compose/timer_loop.hpp"

#include "core/report.hpp"
#include "core/thread.hpp"

namespace sluice::detail {

timer_loop& timer_loop::get() {
    static std::mutex starts; // guards the other two
    static constinit timer_loop* loop = nullptr;
    static constinit std::uint64_t process = 0; // a forked child has no such thread, and starts its own
    const std::lock_guard lock(starts);
    if (process == platform::process_id())
        return *loop;
    auto fresh = std::make_unique<timer_loop>();
    {
        const std::lock_guard starting(fresh->mutex_);
        fresh->add_thread();
    }
    process = platform::process_id();
    return *(loop = fresh.release());
}

void timer_loop::add_thread() {
    start_helper_thread("sluice-timers", [this] { serve(); }).detach();
    has_spare_ = true;
}

void timer_loop::step_aside() noexcept {
    if (!leads_here)
        return;
    const std::lock_guard lock(mutex_);
    try {
        if (!has_spare_)
            add_thread();
    } catch (const std::exception&) {
        return;
    }
    leads_here = has_leader_ = false;
    vacant_.notify_one();
}

// A thread that comes back before the spare has woken leads again. One that finds both places taken ends.
void timer_loop::serve() noexcept {
    std::unique_lock lock(mutex_);
    for (bool is_spare = true; is_spare || !has_leader_ || !has_spare_; is_spare = false) {
        if (is_spare || has_leader_) {
            has_spare_ = true;
            vacant_.wait(lock, [this] { return !has_leader_; });
            has_spare_ = false;
        }
        leads_here = has_leader_ = true;
        lock.unlock();
        while (leads_here) {
            try {
                io_.run_one();
            } catch (...) {
                report({}, "a handler under cancel_after", std::current_exception());
            }
        }
        lock.lock();
    }
}

} // namespace sluice::detail
