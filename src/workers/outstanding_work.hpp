#pragma once

#include "asio/io_driver.hpp"
#include "core/counter.hpp"
#include "workers/work_count.hpp"

#include <sluice/detail/engine_calls.hpp>

namespace sluice::detail {

// A pool's pending I/O and work guards. Executors announce most of it. But an operation whose executor does not track
// work, such as an adaptor of the user's, is known only to the I/O driver.
class outstanding_work {
public:
    class client {
    public:
        // Watched work may have passed to or from zero. Work that was not announced is reported only when it ends.
        virtual void on_work_changed() noexcept = 0;
        // A share in the pool.
        virtual std::shared_ptr<void> pin() noexcept = 0;

    protected:
        ~client() = default;
    };

    outstanding_work(client& c, io_driver& io) noexcept : client_(c), io_(io) {}

    // When there is none, asking may wake a sleeping worker. So a worker that asked before each sleep would never rest,
    // and takes the driver's last answer instead.
    bool any() noexcept {
        if (announced_.any())
            return true;
        const bool has_pending = io_.has_pending();
        had_pending_io_.store(has_pending);
        return has_pending;
    }
    bool any_by_last_answer() const noexcept { return announced_.any() || had_pending_io_.load(); }
    void watch(bool on) noexcept { announced_.watch(on); }

    void add() noexcept {
        if (announced_.add())
            client_.on_work_changed();
    }

    void remove(std::size_t units) noexcept {
        if (announced_.try_remove(units))
            return;
        const std::shared_ptr<void> pin = client_.pin();
        announced_.remove(units);
        client_.on_work_changed();
        const std::lock_guard lock(mutex_);
        if (!announced_.any())
            kept_for_work_.reset();
    }

    // Subtracts what the calling worker has ended, and has so far counted by itself.
    void settle() noexcept {
        // This worker lowers the driver's count and then reads the announced one. A thread that ends the last announced
        // unit does the reverse, in on_work_changed(). So one of them sees both at zero, and ends a join().
        if (io_.settle() && announced_.is_watched_and_zero())
            client_.on_work_changed();
        if (const std::ptrdiff_t units = std::exchange(this_thread_spare_work.units, 0); units > 0)
            remove(static_cast<std::size_t>(units));
    }

    // The pool object is being destroyed. What executors still count as work keeps the rest of it alive.
    void outlive_pool() noexcept {
        watch(true);
        const std::lock_guard lock(mutex_);
        if (announced_.any())
            kept_for_work_ = client_.pin();
    }

private:
    client& client_;
    io_driver& io_;
    alignas(2 * cache_line) work_count announced_;
    std::atomic<bool> had_pending_io_{false};
    std::mutex mutex_; // guards `kept_for_work_`
    std::shared_ptr<void> kept_for_work_;
};

} // namespace sluice::detail
