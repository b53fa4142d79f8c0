#pragma once

#include "time/alarm.hpp"

namespace sluice::detail {

// What holds a worker, or has been promised one, on a service that grows on demand: its accepted tasks until they end
// or suspend, and the continuations and scheduled runs under way.
class load_count {
public:
    // Returns the new load.
    std::size_t add() noexcept { return static_cast<std::uint32_t>(word_.fetch_add(1) + 1); }
    void take_back() noexcept { word_.fetch_sub(1); }
    void release() noexcept { word_.fetch_add(one_release - 1); }

    std::size_t get() const noexcept { return static_cast<std::uint32_t>(word_.load()); }
    // Changes with each release().
    std::uint32_t progress() const noexcept { return static_cast<std::uint32_t>(word_.load() / one_release); }
    // Of a thread that queues work and calls this, and one that calls add() and looks for work, one sees the other.
    void synchronise() noexcept { word_.fetch_add(0); }

private:
    static constexpr std::uint64_t one_release = std::uint64_t{1} << 32;

    std::atomic<std::uint64_t> word_{0};
};

// Tells blocked workers from busy ones. While something lacks a worker it looks at intervals, and asks for one more if
// no worker has finished anything for two of them in a row. At other times it does not run.
class stall_watchdog {
public:
    class client {
    public:
        // Whether every worker is held, the service can grow, and something other than a task wants a worker.
        virtual bool is_starved() noexcept = 0;
        virtual void relieve_stall() noexcept = 0;
        virtual std::weak_ptr<void> watchdog_owner() noexcept = 0;

    protected:
        ~client() = default;
    };

    stall_watchdog(client& c, const load_count& load)
        : client_(c), load_(load), alarm_(alarm_clock::real(), [this] { look(); }) {}

    // To be called whenever is_starved() may have become true.
    void watch() noexcept {
        if (is_watching_.load() || !client_.is_starved() || is_watching_.exchange(true))
            return;
        progress_ = load_.progress();
        idle_looks_ = 0;
        alarm_.set(deadline_after(interval), client_.watchdog_owner());
    }

private:
    static constexpr std::chrono::milliseconds interval{10};

    void look() noexcept {
        if (client_.is_starved()) {
            const std::uint32_t progress = load_.progress();
            idle_looks_ = std::exchange(progress_, progress) == progress ? idle_looks_ + 1 : 0;
            if (idle_looks_ < 2)
                return alarm_.set(deadline_after(interval), client_.watchdog_owner());
            client_.relieve_stall();
        }
        is_watching_.store(false);
        watch();
    }

    client& client_;
    const load_count& load_;
    alarm alarm_;
    std::atomic<bool> is_watching_{false}; // whoever raises it owns the two below, and passes them on to the alarm
    std::uint32_t progress_ = 0;
    unsigned idle_looks_ = 0;
};

} // namespace sluice::detail
