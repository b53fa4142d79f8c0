#pragma once

#include "core/scope.hpp"
#include "workers/parking_lot.hpp"

#include <sluice/detail/interruptible_wait.hpp>

namespace sluice::detail {

// The threads that are inside a pool's wait_idle().
class idle_waiters {
public:
    bool any() const noexcept { return count_.load() != 0; }

    void wait(parking_lot& lot) {
        ++count_;
        const on_exit leave([this] { --count_; });
        const std::uint64_t before = lot.check_quiet();
        std::unique_lock lock(mutex_);
        wait_interruptibly(quiet_, lock, never, [&] { return is_released_ || lot.quiet_count() != before; });
    }

    void on_quiet() noexcept {
        if (any()) {
            const std::lock_guard lock(mutex_);
            quiet_.notify_all();
        }
    }

    // Ends every wait, now and later.
    void release() noexcept {
        const std::lock_guard lock(mutex_);
        is_released_ = true;
        quiet_.notify_all();
    }

private:
    std::atomic<unsigned> count_{0};
    std::mutex mutex_; // guards the rest; taken after the lot's
    std::condition_variable_any quiet_;
    bool is_released_ = false;
};

} // namespace sluice::detail
