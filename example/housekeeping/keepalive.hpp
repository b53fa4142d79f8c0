#pragma once

#include <sluice/scheduler.hpp>

#include <functional>

namespace example {

/// Sends one peer heartbeats, and gives up on it when it stays silent.
///
/// It knows neither sockets nor clocks, so a test can run it in virtual time. Use it only from where its scheduler runs
/// tasks: one thread, or a strand.
class keepalive {
public:
    struct rules {
        sluice::duration heartbeat_every;
        sluice::duration expire_after;
    };

    /// Starts both timers. `expire` is called at most once, and nothing is called after it.
    keepalive(sluice::scheduler& scheduler, rules timing, std::function<void()> send_heartbeat,
              std::function<void()> expire)
        : scheduler_(scheduler), expire_after_(timing.expire_after), expire_(std::move(expire)) {
        // After a pause of the process one heartbeat says as much as all the missed ones, and one that fails is no
        // reason to stop sending them.
        heartbeats_ = scheduler.schedule_at_fixed_rate(
            timing.heartbeat_every, timing.heartbeat_every, std::move(send_heartbeat),
            {.missed = sluice::missed::skip, .on_failure = sluice::on_failure::keep_going});
        schedule_expiry();
    }

    keepalive(const keepalive&) = delete;
    keepalive& operator=(const keepalive&) = delete;

    // A future's destructor does not cancel its task.
    ~keepalive() {
        heartbeats_.cancel();
        expiry_.cancel();
    }

    /// Starts the silence afresh, unless the peer has expired. A cancelled entry is removed at once, so none pile up.
    void heard_from_peer() {
        if (expiry_.cancel())
            schedule_expiry();
    }

private:
    void schedule_expiry() {
        expiry_ = scheduler_.schedule(expire_after_, [this] {
            heartbeats_.cancel();
            expire_();
        });
    }

    sluice::scheduler& scheduler_;
    sluice::duration expire_after_;
    std::function<void()> expire_;
    sluice::scheduled_future<void> heartbeats_;
    sluice::scheduled_future<void> expiry_;
};

} // namespace example
