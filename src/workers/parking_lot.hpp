#pragma once

#include "queue/consumer_signal.hpp"
#include "workers/work_count.hpp"

#include <sluice/duration.hpp>

#include <boost/intrusive/list.hpp>

#include <list>

namespace sluice::detail {

// Where idle workers sleep, and who must wake one.
//
// On finding work, the last searcher wakes a successor if any is left over. consumer_signal has the producers' side.
//
// While there is outstanding work, one sleeper, the poller, sleeps in the reactor. An unattended reactor counts as
// work to be found.
class parking_lot final : public consumer_signal {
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

    parking_lot(client& c, const work_count& work) noexcept : client_(c), work_(work) {}

    // A worker joins and leaves as a busy one.
    seat& enrol();
    void resign(seat& s) noexcept;

    void begin_search() noexcept { idle_.fetch_add(one_searching); }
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

    std::uint64_t searchers() const noexcept { return idle_.load(std::memory_order_relaxed) % one_asleep; }
    bool has_idle_worker() const noexcept { return idle_.load(std::memory_order_relaxed) != 0; }

private:
    bool reactor_is_unattended() const noexcept { return work_.any() && !has_poller_.load(); }

    void wake_one() noexcept override;
    // These need `mutex_`.
    void rise() noexcept { idle_.fetch_sub(one_asleep - one_searching); }
    void rouse_poller() noexcept;
    void rouse_all() noexcept;
    bool all_asleep() const noexcept { return idle_.load() / one_asleep == members_; }
    void announce_quiet() noexcept;

    client& client_;
    const work_count& work_;
    alignas(cache_line) atomic<bool> has_poller_{false}; // changes only under `mutex_`
    alignas(cache_line) mutex mutex_;                    // guards the rest, and changes to the number asleep
    std::list<seat> seats_;
    boost::intrusive::list<seat> bench_; // the last to sleep wakes first: it is warm, and the others can time out
    std::size_t members_ = 0;
    bool poller_asleep_ = false;
    counter epoch_;
    counter quiet_count_;
};

} // namespace sluice::detail
