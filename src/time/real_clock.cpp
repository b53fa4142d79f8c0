// The steady clock's alarms. They have threads of their own, so that they ring while every worker is stuck.

#include "core/thread.hpp"
#include "time/alarm.hpp"

#include <list>

#include <sys/prctl.h>
#include <unistd.h>

namespace sluice::detail {
namespace {

// One thread does the work while alarms are brief. But ringing may run user code, such as a capture's destructor, so
// whenever one thread rings and more alarms are set, another watches, and takes over if the first is slow to return.
class real_clock final : public alarm_clock {
public:
    ~real_clock() override {
        lock_type held = lock();
        is_stopped_ = true;
        watcher_woken_.notify_all();
        spare_woken_.notify_all();
        held.unlock();
        for (os_thread& thread : threads_)
            thread.join();
        destroyed_here = this;
    }

    time_point now() const noexcept override { return clock::now(); }

    void start() override {
        if (has_started_.load(std::memory_order_acquire))
            return;
        const lock_type held = lock();
        if (threads_.empty())
            add_thread();
    }

private:
    // How long alarms wait for a thread that is ringing. It shrinks as more are stuck, so a crowd is soon got through.
    static constexpr std::chrono::microseconds patience{1000};
    static constexpr std::size_t most_threads = 1024;
    // The clock's last user may let go of it on one of its own threads, which must then not touch it again.
    static inline constinit thread_local const real_clock* destroyed_here = nullptr;

    // The watcher is not told of an alarm that is cancelled: it wakes once for nothing, rather than once for each.
    void on_set(time_point due) noexcept override {
        if (has_watcher_) {
            if (due < watching_until_)
                watcher_woken_.notify_one();
        } else if (has_spare_) {
            spare_woken_.notify_one();
        } else if (starting_ == 0 && threads_.size() < most_threads) {
            try {
                add_thread();
            } catch (const std::exception&) { // the threads that exist ring it late, or a later call starts one
            }
        }
    }

    void add_thread() {
        std::list<os_thread> fresh(1);
        fresh.front() = start_helper_thread("sluice-alarms", [this, self = fresh.begin()] { serve(self); });
        threads_.splice(threads_.end(), fresh);
        ++starting_;
        has_started_.store(true, std::memory_order_release);
    }

    void serve(std::list<os_thread>::iterator self) noexcept {
        prctl(PR_SET_TIMERSLACK, 1UL); // the default would make each alarm 50 microseconds late
        lock_type held = lock();
        --starting_;
        for (bool has_just_rung = false; !is_stopped_;) {
            time_point next = first_due();
            if (ringing_ > 0 && !std::exchange(has_just_rung, false))
                next = std::max(next, last_ring_ + patience / ringing_);
            if (const time_point time = now(); next <= time) {
                if (!ring_first(held, time))
                    return;
                has_just_rung = true;
            } else if (!has_watcher_) {
                has_watcher_ = true;
                watching_until_ = next;
                watcher_woken_.wait_until(held, waitable(next));
                has_watcher_ = false;
            } else {
                on_set(next);
                if (has_spare_) {
                    self->detach();
                    threads_.erase(self);
                    return;
                }
                has_spare_ = true;
                spare_woken_.wait(held);
                has_spare_ = false;
            }
        }
    }

    // Returns false if the clock has been destroyed.
    bool ring_first(lock_type& held, time_point time) noexcept {
        {
            const ringing first = take_first();
            ++ringing_;
            last_ring_ = time;
            if (first_due() != never)
                on_set(std::max(first_due(), time + patience));
            held.unlock();
            destroyed_here = nullptr;
            first();
        }
        if (destroyed_here == this)
            return false;
        held.lock();
        --ringing_;
        return true;
    }

    std::atomic<bool> has_started_{false};
    // The clock's lock guards the rest.
    std::list<os_thread> threads_;
    std::condition_variable watcher_woken_;
    std::condition_variable spare_woken_;
    time_point watching_until_;
    time_point last_ring_;
    unsigned starting_ = 0;
    unsigned ringing_ = 0;
    bool has_watcher_ = false; // a thread sleeps until the next alarm
    bool has_spare_ = false;   // a thread sleeps until there is no watcher
    bool is_stopped_ = false;
};

} // namespace

std::shared_ptr<alarm_clock> alarm_clock::real() {
    struct registry {
        std::mutex mutex; // guards the rest
        std::weak_ptr<alarm_clock> timekeeper;
        pid_t process = 0; // the clock's threads do not exist in a forked child, which gets a clock of its own
    };
    static auto& shared = *new registry; // never destroyed, so the destructors of statics can still make services

    const std::lock_guard lock(shared.mutex);
    std::shared_ptr<alarm_clock> timekeeper = shared.process == getpid() ? shared.timekeeper.lock() : nullptr;
    if (!timekeeper) {
        shared.timekeeper = timekeeper = std::make_shared<real_clock>();
        shared.process = getpid();
    }
    return timekeeper;
}

} // namespace sluice::detail
