#pragma once

#include "asio/io_driver.hpp"
#include "queue/consumer_signal.hpp"

#include <sluice/duration.hpp>

#include <boost/intrusive/list.hpp>

#include <list>

namespace sluice::detail {

// Where idle workers sleep, and who must wake one.
//
// A worker is busy, searching or asleep. Producers wake nobody while a worker is searching (see consumer_signal), so
// the last searcher to find work wakes a successor if any work is left over.
//
// One sleeper, the poller, sleeps in the reactor, and is the last to be woken for a task. There is one whenever anyone
// sleeps, since an I/O operation can begin without the pool hearing of it.
class parking_lot final : public consumer_signal {
public:
    class client {
    public:
        // Whether any queue has something, looking under the producers' locks.
        virtual bool has_work() noexcept = 0;
        // Every worker is asleep and has_work() was false. Called under the lot's lock; true wakes them all.
        virtual bool on_quiet() noexcept = 0;

    protected:
        ~client() = default;
    };

    // What one worker sleeps on. It lives as long as the lot, so it can be signalled after the lock is released.
    struct sleeper : boost::intrusive::list_base_hook<> {
        solo_condition woken;
        bool in_use = false;
        bool has_collected = false; // its last sleep was in the reactor, which has left it operations to queue
    };

    // Where a worker is able to sleep.
    enum class berth { either, reactor, own };

    parking_lot(client& c, io_driver& io) noexcept : client_(c), io_(io) {}

    // A worker joins and leaves as a busy one.
    sleeper& enrol();
    void resign(sleeper& s) noexcept;

    void begin_search() noexcept { idle_.fetch_add(one_searching); }
    void end_search() noexcept;

    // To be read before deciding to sleep: a wake_all() after it cancels that sleep.
    std::uint64_t ticket() const noexcept { return epoch_.get(); }
    // Puts a searching worker to sleep until `deadline` at the latest, and returns with it searching again. Returns
    // false if it did not sleep, as when it must be the poller and cannot, or the other way round.
    bool park(sleeper& s, std::uint64_t ticket, time_point deadline, berth where) noexcept;
    bool has_poller() const noexcept { return has_poller_.load(); }
    void wake_all() noexcept;

    // The pool is quiet when every worker is asleep and nothing is queued. This looks whether it is so now, and
    // quiet_count() differs from the result once it has been so at any time since this call.
    std::uint64_t check_quiet() noexcept;
    std::uint64_t quiet_count() const noexcept { return quiet_count_.get(); }

    std::uint64_t searchers() const noexcept { return idle_.load(std::memory_order_relaxed) % one_asleep; }
    std::uint64_t idle_workers() const noexcept {
        const std::uint64_t idle = idle_.load(std::memory_order_relaxed);
        return idle % one_asleep + idle / one_asleep;
    }
    bool has_idle_worker() const noexcept { return idle_.load(std::memory_order_relaxed) != 0; }

private:
    void wake_one() noexcept override;

    bool has_work(bool has_workers = true) noexcept { return client_.has_work() || io_.has_news(has_workers); }

    // These need `mutex_`.
    void sleep_as_poller(std::unique_lock<mutex>& lock, sleeper& s, time_point deadline) noexcept;
    void count_as_searching() noexcept;
    bool claim_poller() noexcept;
    void wake_all_locked() noexcept;
    bool all_asleep() const noexcept { return idle_.load() / one_asleep == members_; }
    void announce_quiet() noexcept;

    client& client_;
    io_driver& io_;
    alignas(cache_line) atomic<bool> has_poller_{false}; // changes only under `mutex_`
    alignas(cache_line) mutex mutex_;                    // guards the rest, and changes to the number asleep
    std::list<sleeper> sleepers_;
    boost::intrusive::list<sleeper> asleep_; // the last to sleep wakes first: it is warm, and the others can time out
    std::size_t members_ = 0;
    bool poller_asleep_ = false; // there is a poller, and nobody has woken it yet
    counter epoch_;
    counter quiet_count_;
};

} // namespace sluice::detail
