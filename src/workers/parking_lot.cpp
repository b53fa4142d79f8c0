#include "workers/parking_lot.hpp"

#include <algorithm>

namespace sluice::detail {

parking_lot::seat& parking_lot::enrol() {
    const std::lock_guard lock(mutex_);
    seat& s = members_ == seats_.size()
                  ? seats_.emplace_back()
                  : *std::find_if(seats_.begin(), seats_.end(), [](const seat& other) { return !other.taken; });
    s.taken = true;
    ++members_;
    return s;
}

void parking_lot::resign(seat& s) noexcept {
    {
        const std::lock_guard lock(mutex_);
        s.taken = false;
        --members_;
    }
    check_quiet();
}

void parking_lot::end_search() noexcept {
    // Producers that saw this searcher woke nobody, and it is about to run one thing, perhaps for a long time.
    if (needs_wake(idle_.fetch_sub(one_searching) - one_searching) && (reactor_is_unattended() || client_.has_work()))
        wake_one();
}

bool parking_lot::park(seat& s, std::uint64_t ticket, time_point deadline) noexcept {
    std::unique_lock lock(mutex_);
    idle_.fetch_add(one_asleep - one_searching);
    // A producer may have pushed after this worker's last look, and seen it still searching.
    const bool has_work = client_.has_work();
    if (!has_work && all_asleep())
        announce_quiet();
    if (has_work || ticket != epoch_.get() || deadline == time_point::min()) {
        rise();
        return false;
    }

    if (reactor_is_unattended()) {
        has_poller_.store(true);
        poller_asleep_ = true;
        lock.unlock();
        client_.wait_in_reactor();
        lock.lock();
        if (std::exchange(poller_asleep_, false))
            rise();
        else
            client_.reset_reactor();
        has_poller_.store(false);
        return true;
    }

    bench_.push_back(s);
    while (s.is_linked()) {
        if (deadline == never) {
            s.woken.wait(lock);
        } else if (s.woken.wait_until(lock, waitable(deadline)) == std::cv_status::timeout && s.is_linked()) {
            bench_.erase(bench_.iterator_to(s));
            rise();
        }
    }
    return true;
}

void parking_lot::wake_one() noexcept {
    std::unique_lock lock(mutex_);
    if (!needs_wake(idle_.load())) // another producer came first
        return;
    if (bench_.empty())
        return rouse_poller();
    seat& s = bench_.back();
    bench_.pop_back();
    rise();
    lock.unlock();
    s.woken.notify_one();
}

void parking_lot::rouse_poller() noexcept {
    if (std::exchange(poller_asleep_, false)) {
        rise();
        client_.interrupt_reactor();
    }
}

void parking_lot::rouse_all() noexcept {
    epoch_.add();
    rouse_poller();
    bench_.clear_and_dispose([this](seat* s) {
        rise();
        s->woken.notify_one();
    });
}

void parking_lot::wake_all() noexcept {
    const std::lock_guard lock(mutex_);
    rouse_all();
}

void parking_lot::wake_poller() noexcept {
    const std::lock_guard lock(mutex_);
    epoch_.add();
    rouse_poller();
}

void parking_lot::announce_quiet() noexcept {
    quiet_count_.add();
    if (client_.on_quiet())
        rouse_all();
}

std::uint64_t parking_lot::check_quiet() noexcept {
    const std::lock_guard lock(mutex_);
    const std::uint64_t before = quiet_count_.get();
    if (all_asleep() && !client_.has_work())
        announce_quiet();
    return before;
}

} // namespace sluice::detail
