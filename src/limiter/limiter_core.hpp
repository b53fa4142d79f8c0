#pragma once

#include "admission/service_parts.hpp"
#include "limiter/lane_set.hpp"
#include "limiter/permit_job.hpp"
#include "limiter/place_table.hpp"
#include "metrics/timing_recorders.hpp"

#include <sluice/detail/reservation.hpp>

#include <forward_list>

namespace sluice::detail {

// A limiter's state behind one lock, and what it does when that changes: dispatch().
//
// A task is not posted itself. The executor gets one batch for each task that has a place, and a batch runs whichever
// of those is first, and then a few more. So tasks begin in order however the executor orders its handlers, and one
// that is cancelled leaves nothing behind.
//
// The core keeps itself alive until it has terminated and its last batch has come back.
class limiter_core final : public job_host,
                           private lane_set::client,
                           public std::enable_shared_from_this<limiter_core> {
public:
    using lock_type = lane_set::lock_type;

    // Throws std::invalid_argument naming the setting that is wrong.
    static std::shared_ptr<limiter_core> make(std::vector<limiter_target> targets, limiter_options settings,
                                              rejection_policy on_reject, std::shared_ptr<alarm_clock> timekeeper);
    limiter_core(std::vector<limiter_target> targets, limiter_options settings, rejection_policy on_reject,
                 std::shared_ptr<alarm_clock> timekeeper);

    service_parts& parts() noexcept { return parts_; }
    void report(std::exception_ptr error) const noexcept;
    boost::asio::any_io_executor executor(std::size_t lane) const;
    std::size_t limit() const;
    void set_limit(std::size_t limit) noexcept;
    // The limiter's destructor.
    void close() noexcept;

    // For limiter_run.
    void give_back_place(limiter_run& run) noexcept;
    void finish(limiter_run& run) noexcept;
    // Lets `heir` stand for `run` from now on, and returns the executor of its lane.
    boost::asio::any_io_executor pass_on(limiter_run& run, limiter_run& heir);

    // For reservation.
    job_ptr reserve();
    // Returns false, and leaves the place reserved, if the limiter has been stopped.
    bool use_reservation(std::size_t lane, task& t);
    void cancel_reservation(std::size_t lane) noexcept;

private:
    struct reservation_job;

    // The limiter as admission sees it.
    class backend final : public task_backend {
    public:
        explicit backend(limiter_core& core) noexcept : core_(core) {}

    private:
        template <class Choose>
        task take(Choose choose) noexcept;

        std::shared_ptr<service_parts> pin() noexcept override;
        std::string describe(const char* state) const override;
        verdict try_accept(task& t, offer_mode mode) override;
        task take_victim(const job* for_key_of) noexcept override;
        task take_older(time_point cutoff) noexcept override;
        task take_next() noexcept override;
        void on_withdrawn() noexcept override;
        time_point oldest() noexcept override;
        void set_capacity(std::size_t capacity) noexcept override;
        lifecycle::remaining remaining() noexcept override;
        void enter_state(run_state state) noexcept override;
        void on_state_entered() noexcept override;
        void hand_back_scheduled(std::vector<task>& out) override;
        void stop_running_tasks() noexcept override { core_.stop_.request_stop(); }
        void refuse_own_thread(const char* call) const override;
        bool refuses_timed_waits() const noexcept override { return false; }
        void wait_idle() override;
        void wait_for_no_work() override { wait_idle(); }
        bool needs_this_thread(const job& j) noexcept override;
        void dispose(task dropped) noexcept override;
        void report(std::exception_ptr error) const noexcept override { core_.report(std::move(error)); }
        statistics stats() const override;
        task_timings timings() const override;
        std::vector<std::string> running_labels() const override;

        limiter_core& core_;
    };

    // These need the lock. Those that are given it may release it for a while.
    time_point rate_time() const noexcept { return places_.has_rate() ? parts_.entrance.clock()->now() : time_point(); }
    bool has_unfinished() const noexcept;
    bool claim(closure& c) noexcept;
    template <class MakeRun>
    bool begin(limiter_entry& entry, closure& out, MakeRun make_run) noexcept;
    void count_and_release(limiter_run& run) noexcept;
    void conclude(limiter_run& run) noexcept;
    boost::intrusive_ptr<reservation_job> first_reservation() noexcept;
    bool has_reservation_due(time_point now) noexcept;
    void grant(lock_type& lock) noexcept;
    bool begin_permit(lock_type& lock) noexcept;
    bool post_batch(lock_type& lock) noexcept;
    void destroy_dropped(lock_type& lock) noexcept;
    void set_rate_alarm() noexcept;
    void dispatch(lock_type& lock) noexcept;
    // dispatch(), and then all else that follows when a task has left. The caller keeps the core alive.
    void follow_up(lock_type lock) noexcept;

    void run_batch(std::size_t lane) noexcept override;
    void batch_dropped(std::size_t lane) noexcept override;
    void withdraw(job& j, errc why) noexcept override;
    void refuse_reservations() noexcept;

    const std::string name_;
    const error_handler on_error_;
    backend backend_{*this};
    service_parts parts_;
    std::stop_source stop_;
    const task_context context_{nullptr, stop_.get_token()};
    const std::unique_ptr<timing_recorders> timings_; // recorded under the lock
    std::unique_ptr<alarm> rate_alarm_;
    job_ptr context_end_; // cancelled if the executor's context ends first

    mutable mutex mutex_; // guards the rest
    std::condition_variable_any idle_;
    unsigned idle_waiters_ = 0;
    run_state state_ = run_state::running;
    place_table places_;
    lane_set lanes_;
    boost::intrusive::list<limiter_run> active_;
    boost::intrusive::list<boost::intrusive::list_base_hook<>> reservations_; // those that wait
    std::size_t reserved_ = 0;
    std::size_t settling_ = 0;
    std::uint64_t completed_ = 0;
    std::uint64_t failed_ = 0;
    time_point rate_alarm_due_ = never;
    bool line_awaits_rate_ = false;
    std::forward_list<task> dropped_; // to be destroyed on the executor
    std::size_t destroying_ = 0;      // threads that are doing so
    std::shared_ptr<limiter_core> self_;
};

} // namespace sluice::detail
