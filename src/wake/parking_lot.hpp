#pragma once

#include "core/counter.hpp"
#include "wake/work_count.hpp"

#include <sluice/duration.hpp>

#include <boost/intrusive/list.hpp>

#include <list>

namespace sluice::detail {

// Where idle workers sleep, and who must wake one.
//
// A worker is busy, searching or asleep. While one is searching, nobody is woken: it will find the work, and on finding
// it, the last searcher wakes a successor if any is left over. So a producer pays one load, and no fence. What makes
// that safe is the queue's lock: the producer reads `state_` under it, and a worker changes `state_` before it takes
// the same lock in has_work(). Whichever comes second sees the other.
//
// While there is outstanding work, one sleeper, the poller, sleeps in the reactor. An unattended reactor counts as
// work to be found.
class parking_lot {
public:
    class client {
    public:
        // Whether any queue has something, looking under the producers' locks.
        virtual bool has_work() noexcept = 0;
        // Every worker is asleep and has_work() was false. Called under the lot's lock; true wakes them all.
        virtual bool on_quiet() noexcept = 0;
        // Blocks until there is I/O to handle, or interrupt_reactor() has been called since the last reset_reactor().
        virtual void wait_in_reactor() noexcept = 0;
        virtual void interrupt_reactor() noexcept = 0;
        virtual void reset_reactor() noexcept = 0;

    protected:
        ~client() = default;
    };

    // Seats live as long as the lot, so one can be signalled after the lock is released.
    struct seat : boost::intrusive::list_base_hook<> {
        condition_variable woken;
        bool taken = false;
    };

    // Keeps the pool from being torn down under a producer whose task has already run.
    class visit {
    public:
        explicit visit(parking_lot& lot) noexcept : lot_(lot) {
            lot_.visitors_.fetch_add(1, std::memory_order_relaxed);
        }
        visit(const visit&) = delete;
        ~visit() { lot_.visitors_.fetch_sub(1, std::memory_order_release); }

    private:
        parking_lot& lot_;
    };

    parking_lot(client& c, const work_count& work) noexcept : client_(c), work_(work) {}

    // A worker joins and leaves as a busy one.
    seat& enrol();
    void resign(seat& s) noexcept;

    // For producers: releases the queue's lock, and wakes a worker if that is needed.
    template <class Lock>
    void unlock_and_notify(Lock& queue_lock) noexcept {
        if (!needs_wake(state_.load(std::memory_order_relaxed)))
            return queue_lock.unlock();
        const visit pin(*this);
        queue_lock.unlock();
        wake_one();
    }

    // The same, after a sequentially consistent operation in place of a lock.
    void notify() noexcept {
        if (needs_wake(state_.load()))
            wake_one();
    }

    void begin_search() noexcept { state_.fetch_add(searcher); }
    void end_search() noexcept;

    // To be read before deciding to sleep: a wake_all() or wake_poller() after it cancels that sleep.
    std::uint64_t ticket() const noexcept { return epoch_.get(); }
    // Sleeps, and returns searching again. The poller ignores any `deadline` but min(). False: it did not sleep.
    bool park(seat& s, std::uint64_t ticket, time_point deadline) noexcept;
    void wake_all() noexcept;
    void wake_poller() noexcept;

    // For whoever starts the first outstanding work.
    void attend_reactor() noexcept {
        if (reactor_is_unattended())
            notify();
    }

    // Looks whether the pool is quiet now. quiet_count() differs from the result once it has been, since this call.
    std::uint64_t check_quiet() noexcept;
    std::uint64_t quiet_count() const noexcept { return quiet_count_.get(); }

    std::uint64_t searchers() const noexcept { return state_.load(std::memory_order_relaxed) % sleeper; }
    bool has_idle_worker() const noexcept { return state_.load(std::memory_order_relaxed) != 0; }
    void await_visitors() const noexcept;

private:
    static constexpr std::uint64_t searcher = 1;
    static constexpr std::uint64_t sleeper = std::uint64_t{1} << 32;

    static bool needs_wake(std::uint64_t state) noexcept { return state != 0 && state % sleeper == 0; }

    bool reactor_is_unattended() const noexcept { return work_.any() && !has_poller_.load(); }

    void wake_one() noexcept;
    // These need `mutex_`.
    void rise() noexcept { state_.fetch_sub(sleeper - searcher); }
    void rouse_poller() noexcept;
    void rouse_all() noexcept;
    bool all_asleep() const noexcept { return state_.load() / sleeper == members_; }
    void announce_quiet() noexcept;

    client& client_;
    const work_count& work_;
    alignas(cache_line) atomic<std::uint64_t> state_{0}; // sleepers change only under `mutex_`
    alignas(cache_line) atomic<bool> has_poller_{false}; // changes only under `mutex_`
    alignas(cache_line) mutex mutex_;                    // guards the rest, but for `visitors_`
    std::list<seat> seats_;
    boost::intrusive::list<seat> bench_; // the last to sleep wakes first: it is warm, and the others can time out
    std::size_t members_ = 0;
    bool poller_asleep_ = false;
    counter epoch_;
    counter quiet_count_;
    atomic<std::uint32_t> visitors_{0};
};

} // namespace sluice::detail
