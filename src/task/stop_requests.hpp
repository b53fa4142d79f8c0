#pragma once

#include <sluice/detail/job.hpp>

#include <boost/intrusive/list.hpp>

namespace sluice::detail {

// Interrupts a set of jobs, as often as it is asked to. A std::stop_source does that only once, and a coroutine that is
// cleaning up after one request must still hear the next.
class stop_requests {
public:
    struct listener : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
        job* target = nullptr; // it must live until leave()
    };

    // Returns how many requests there have been already.
    unsigned join(listener& l, job& target) noexcept {
        const std::lock_guard lock(lock_);
        l.target = &target;
        listeners_.push_back(l);
        return requests_;
    }

    void leave(listener& l) noexcept {
        const std::lock_guard lock(lock_);
        l.unlink();
    }

    void request() noexcept {
        std::unique_lock lock(lock_);
        ++requests_;
        list untold; // guarded by the lock too, since a listener may leave it
        untold.swap(listeners_);
        while (!untold.empty()) {
            listeners_.splice(listeners_.end(), untold, untold.begin());
            job_ptr target(listeners_.back().target);
            lock.unlock();
            std::exchange(target, nullptr)->interrupt(true);
            lock.lock();
        }
    }

private:
    using list = boost::intrusive::list<listener, boost::intrusive::constant_time_size<false>>;

    spin_lock lock_; // guards the rest
    unsigned requests_ = 0;
    list listeners_;
};

} // namespace sluice::detail
