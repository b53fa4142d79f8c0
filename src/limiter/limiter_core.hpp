#pragma once

#include "admission/service_parts.hpp"
#include "limiter/active_tasks.hpp"
#include "limiter/disposal_list.hpp"
#include "limiter/lane_set.hpp"
#include "limiter/limiter_backend.hpp"
#include "limiter/read_patience.hpp"
#include "limiter/reservation_line.hpp"
#include "limiter/slot_table.hpp"
#include "queue/task_queue.hpp"
#include "task/context_watch.hpp"

namespace sluice::detail {

class intake;

// Holds a limiter's parts behind one lock, and moves tasks between them.
//
//     waiting -> ready      grant_slot(): the task has a slot. Both are in the slot_table.
//     ready   -> active     begin(): by a batch, or for a permit by dispatch()
//     active  -> ended      end(): the slot is free again
//
// A task is not posted itself. The executor gets one batch for each ready task, and a batch runs whichever of those is
// first, and then a few more. So tasks begin in order however the executor orders its handlers, and one that is
// cancelled leaves nothing behind.
//
// The core keeps itself alive until it has terminated, while the executor has a batch, and during each locked_call.
class limiter_core final : public job_host,
                           private lane_set::client,
                           private context_watch::dependent,
                           public std::enable_shared_from_this<limiter_core> {
public:
    using lock_type = lane_set::lock_type;

    // Throws std::invalid_argument naming the setting that is wrong.
    static std::shared_ptr<limiter_core> make(std::vector<limiter_target> targets, limiter_options settings,
                                              rejection_policy on_reject, std::shared_ptr<alarm_clock> timekeeper);
    limiter_core(std::vector<limiter_target> targets, limiter_options settings, rejection_policy on_reject,
                 std::shared_ptr<alarm_clock> timekeeper);
    ~limiter_core();

    service_parts& parts() noexcept { return parts_; }
    const std::stop_token& stop_token() const noexcept { return context_.stop; }
    // Null unless the executor is a service's.
    std::shared_ptr<service_host> host() const noexcept { return host_listener_ ? watch_->service() : nullptr; }
    context_watch& watch() const noexcept { return *watch_; }
    read_patience& patience() noexcept { return patience_; }
    void report(std::exception_ptr error) const noexcept;
    std::size_t lanes() const noexcept { return lanes_.size(); }
    // Empty after close().
    boost::asio::any_io_executor executor(std::size_t lane) const;
    bool has_serial_loops() const;
    std::size_t limit() const;
    void set_limit(std::size_t limit) noexcept;
    // The limiter's destructor.
    void close() noexcept;

    // For limiter_run.
    void release_slot(limiter_run& run) noexcept;
    void finish(limiter_run& run) noexcept;
    // Lets `successor` stand for `run` from now on.
    void replace(limiter_run& run, limiter_run& successor) noexcept;

    // For reservation.
    job_ptr reserve();
    void stop_waiting(reservation_job& j) noexcept;
    // Returns false, and leaves the slot reserved, if the limiter has been stopped.
    bool use_reservation(std::size_t lane, task& t);
    void cancel_reservation(std::size_t lane) noexcept;

private:
    friend intake;
    friend limiter_backend;

    // The lock, for a call that may release it for a while, or end the limiter. It must be held again by the end.
    class locked_call : public lock_type {
    public:
        explicit locked_call(limiter_core& core) noexcept : lock_type(core.lock_), core_(core) {
            ++core_.calls_;
            if (!core_.self_) [[unlikely]]
                core_.self_ = core_.shared_from_this();
        }
        locked_call(const locked_call&) = delete;

        ~locked_call() {
            if (--core_.calls_ == 0 && core_.state_ >= run_state::tidying) [[unlikely]]
                core_.let_go(*this);
        }

    private:
        limiter_core& core_;
    };

    // Rings when the rate allows the next start.
    struct rate_timer {
        rate_timer(std::shared_ptr<alarm_clock> timekeeper, std::function<void()> ring)
            : next_start(std::move(timekeeper), std::move(ring)) {}

        alarm next_start;
        time_point due = never;
        bool has_line_waiting = false; // a submitter in the waiting line lacks a slot
    };

    class host_listener;

    bool hold() noexcept override;
    void on_context_end() noexcept override;

    verdict accept(task& t, offer_mode mode);
    void run_batch(std::size_t lane) noexcept override;
    void batch_dropped(std::size_t lane) noexcept override;
    void withdraw(job& j, errc why) noexcept override;
    void on_rate_alarm() noexcept;
    void refuse_reservations() noexcept;
    void stop_running_tasks() noexcept;

    // The rest need the lock. Those that are given it may release it for a while.
    time_point rate_time() const noexcept { return rate_timer_ ? parts_.entrance.clock()->now() : time_point(); }
    bool has_unfinished() const noexcept;
    bool has_too_many_disposals() const noexcept;
    bool wants_disposal_on(std::size_t lane) const noexcept;
    bool is_idle() const noexcept { return !has_unfinished() && disposals_.is_at_rest(); }
    bool claim(closure& c) noexcept;
    bool begin(limiter_entry& entry, closure& out) noexcept;
    void count_and_release(limiter_run& run) noexcept;
    void end(limiter_run& run) noexcept;

    // Does whatever the state calls for, by the steps below. An empty limiter calls for nothing.
    void dispatch(locked_call& lock) noexcept {
        if (slots_.size() > 0 || !reservations_.empty() || !disposals_.is_at_rest() || rate_timer_ ||
            lanes_.guard_may_change() || parts_.entrance.has_waiters())
            take_steps(lock);
    }
    void take_steps(locked_call& lock) noexcept;
    // Gives out a free slot. Returns false if there is none, or nobody for it.
    bool grant_slot(lock_type& lock, time_point now) noexcept;
    bool has_reservation_due(time_point now) noexcept;
    void grant_reservation(lock_type& lock, time_point now) noexcept;
    void begin_permit(lock_type& lock) noexcept;
    void start_permit(lock_type& lock, closure& c, slot held) noexcept;
    std::optional<std::size_t> lane_short_of_batches() noexcept;
    void set_rate_alarm() noexcept;
    // dispatch(), and then all else that follows when a task has left.
    void follow_up(locked_call& lock) noexcept;
    // Releases the lock for good, and may destroy the core, if the executor has no batch.
    void let_go(lock_type& lock) noexcept;

    const std::string name_;
    const error_handler on_error_;
    limiter_backend backend_{*this};
    service_parts parts_;
    std::stop_source stop_;
    stop_requests coroutine_stops_;
    const task_context context_{nullptr, stop_.get_token(), &coroutine_stops_};
    const std::shared_ptr<context_watch> watch_; // of the first executor's context
    std::shared_ptr<limiter_core> held_for_context_end_;
    job_ptr host_listener_; // null unless the executor is a service's
    [[no_unique_address]] read_patience patience_;

    mutable spin_lock lock_; // guards the rest
    run_state state_ = run_state::running;
    bool has_executor_ = true;
    unsigned settling_ = 0; // tasks that are no longer active, but whose futures have yet to settle
    unsigned calls_ = 0;    // the locked_calls in progress
    unsigned intakes_ = 0;  // those that are open
    slot_table slots_;
    lane_set lanes_;
    active_tasks active_;
    disposal_list disposals_;
    reservation_line reservations_;
    unsigned reserved_ = 0;                  // the slots that reservations hold
    unsigned unaccepted_ = 0;                // the sum of what the intakes last said
    std::unique_ptr<rate_timer> rate_timer_; // null without a rate
    job_ptr idle_event_;                     // made by the first thread that waits for that
    std::shared_ptr<limiter_core> self_;
};

// These are on the path of every task.

// Fails for a job that has just been cancelled, whose withdraw() is on its way and will count it.
inline bool limiter_core::claim(closure& c) noexcept {
    job* const j = job_in(c);
    if (!j || j->claim(*this))
        return true;
    discard_dead(j); // not the last reference: the canceller has one
    return false;
}

inline bool limiter_core::begin(limiter_entry& entry, closure& out) noexcept {
    const slot held = entry.held;
    out = slots_.begin(entry);
    if (claim(out))
        return true;
    slots_.release(held);
    return false;
}

inline void limiter_core::count_and_release(limiter_run& run) noexcept {
    active_.remove(run);
    slots_.release(run.about.held);
    if (run.skipped_for)
        parts_.tally.withdrawn(*run.skipped_for);
}

inline void limiter_core::end(limiter_run& run) noexcept {
    if (run.progress == limiter_run::stage::holds_slot)
        count_and_release(run);
    settling_ -= run.progress == limiter_run::stage::settling;
    run.progress = limiter_run::stage::over;
}

} // namespace sluice::detail
