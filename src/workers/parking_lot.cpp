#include "workers/parking_lot.hpp"

#include <boost/assert.hpp>

#include <algorithm>

namespace sluice::detail {

parking_lot::sleeper& parking_lot::enrol() {
    const std::lock_guard lock(mutex_);
    sleeper& s = members_ == sleepers_.size()
                     ? sleepers_.emplace_back()
                     : *std::find_if(sleepers_.begin(), sleepers_.end(), [](const sleeper& t) { return !t.in_use; });
    s.in_use = true;
    ++members_;
    return s;
}

void parking_lot::resign(sleeper& s) noexcept {
    {
        const std::lock_guard lock(mutex_);
        BOOST_ASSERT(s.in_use);
        BOOST_ASSERT(!s.is_linked());
        s.in_use = false;
        --members_;
    }
    check_quiet();
}

void parking_lot::end_search() noexcept {
    const std::uint64_t before = idle_.fetch_sub(one_searching);
    BOOST_ASSERT(before % one_asleep > 0);
    // Producers that saw this searcher woke nobody, and it is about to run one thing, perhaps for a long time.
    if (needs_wake(before - one_searching) && (!has_poller_.load() || has_work()))
        wake_one();
}

bool parking_lot::park(sleeper& s, std::uint64_t ticket, time_point deadline, berth where) noexcept {
    std::unique_lock lock(mutex_);
    BOOST_ASSERT(searchers() > 0);
    idle_.fetch_add(one_asleep - one_searching);
    // A producer may have pushed after this worker's last look, and seen it still searching.
    const bool must_stay_awake = has_work() || where == (has_poller_.load() ? berth::reactor : berth::own);
    if (!must_stay_awake && all_asleep())
        announce_quiet();
    if (must_stay_awake || ticket != epoch_.get() || deadline == time_point::min()) {
        count_as_searching();
        return false;
    }

    if (!has_poller_.load()) {
        sleep_as_poller(lock, s, deadline);
        return true;
    }
    asleep_.push_back(s);
    while (s.is_linked()) {
        if (deadline == never) {
            s.woken.wait(lock);
        } else if (s.woken.wait_until(lock, waitable(deadline)) == std::cv_status::timeout && s.is_linked()) {
            asleep_.erase(asleep_.iterator_to(s));
            count_as_searching();
        }
    }
    return true;
}

void parking_lot::sleep_as_poller(std::unique_lock<mutex>& lock, sleeper& s, time_point deadline) noexcept {
    BOOST_ASSERT(!poller_asleep_);
    has_poller_.store(true);
    poller_asleep_ = true;
    lock.unlock();
    s.has_collected = io_.wait(deadline);
    lock.lock();
    claim_poller();
    has_poller_.store(false);
}

void parking_lot::count_as_searching() noexcept {
    BOOST_ASSERT(idle_.load() >= one_asleep);
    idle_.fetch_sub(one_asleep - one_searching);
}

// Counts the poller as awake. Returns false if there is none, or that has been done.
bool parking_lot::claim_poller() noexcept {
    if (!std::exchange(poller_asleep_, false))
        return false;
    count_as_searching();
    return true;
}

// The signal is sent after unlocking, or the worker would wake only to wait for the lock.
void parking_lot::wake_one() noexcept {
    std::unique_lock lock(mutex_);
    if (!needs_wake(idle_.load())) // another producer came first
        return;
    if (!asleep_.empty()) {
        sleeper& s = asleep_.back();
        asleep_.pop_back();
        count_as_searching();
        lock.unlock();
        s.woken.notify_one();
    } else if (claim_poller()) {
        lock.unlock();
        io_.wake();
    }
}

void parking_lot::wake_all_locked() noexcept {
    epoch_.add();
    if (claim_poller())
        io_.wake();
    asleep_.clear_and_dispose([this](sleeper* s) {
        count_as_searching();
        s->woken.notify_one();
    });
}

void parking_lot::wake_all() noexcept {
    const std::lock_guard lock(mutex_);
    wake_all_locked();
}

void parking_lot::announce_quiet() noexcept {
    quiet_count_.add();
    if (client_.on_quiet())
        wake_all_locked();
}

std::uint64_t parking_lot::check_quiet() noexcept {
    const std::lock_guard lock(mutex_);
    const std::uint64_t before = quiet_count_.get();
    if (all_asleep() && !has_work(members_ > 0))
        announce_quiet();
    return before;
}

} // namespace sluice::detail
