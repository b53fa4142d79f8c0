#pragma once

#include "core/thread.hpp"
#include "queue/fifo_queue.hpp"
#include "service/alarm_thread.hpp"
#include "service/pool_rules.hpp"
#include "service/service_roster.hpp"
#include "workers/engine.hpp"

#include <sluice/executor_service.hpp>

namespace sluice::detail {

// Tasks that a service holds outside its queue: those of a scheduled_executor_service. Called with no lock held.
class task_annex {
public:
    virtual void on_shutdown() noexcept = 0;
    // Fills `out`, which is empty, and leaves it as much spare capacity as it had.
    virtual void hand_back(std::vector<task>& out) = 0;
    virtual void add_to(statistics& s) const noexcept = 0;
    // Queues a continuation for what is due, without waiting for a timer to say so.
    virtual void queue_due() noexcept = 0;

protected:
    ~task_annex() = default;
};

// The engine of an executor_service. Each part has a file:
//   admission.cpp     offering a task, and the rejection handlers
//   waiting_line.cpp  async_post and block_for
//   workers.cpp       starting, retiring and resizing
//   running.cpp       what a worker takes, and the hooks around it
//   lifecycle.cpp     shutdown and termination
//
// `mutex_` guards the rules. The common cases never take it: publish() keeps the queues' doors open just while a push
// is all that is needed. No user code runs under it, so functions that are given the lock may release it for a while.
class service_core final : public engine, public task_runner {
public:
    service_core(executor_service& owner, options settings);

    // Admission.
    void offer(task& t, bool use_handler);
    void offer(const job_ptr& j, const task_options& settings, bool use_handler);
    void check(const task_options& settings) const;
    void post(task&& t) override;
    std::optional<task> evict_oldest();
    job_ptr join_line(task t, bool is_async);
    std::exception_ptr refusal(errc why) const;
    void count_refusal() noexcept { count_unqueued(rejected_); }
    bool handler_may_block() const noexcept;
    // Calls `act` at `due`, unless the job that this returns has been signalled by then.
    job_ptr set_alarm(time_point due, alarm_thread::action act);

    // Workers.
    bool prestart();
    pool_sizes sizes() const;
    void resize(const char* setting, const std::function<void(pool_sizes&)>& change);
    // Starts a worker if a continuation would. Returns whether there is one.
    bool staff();
    bool is_understaffed() const noexcept { return is_understaffed_.load(); }
    bool is_stranded() const noexcept {
        return threads() == 0 && state() < run_state::stop && continuations_.size() > 0;
    }
    std::size_t threads() const noexcept override { return threads_.get(); }

    // Running.
    void run_inline(closure& c) noexcept override;
    // The same, but as part of the calling task, if there is one: with its stop token, and its right to help.
    void run_in_caller(closure& c) noexcept;
    // Runs a loose job, which has waited since `since`, as a task of the calling worker.
    void run_job(job& j, time_point since) noexcept;
    // Whether a queued task comes before what was due at `due`. If so, it is what the calling worker takes next.
    bool lets_task_go_first(time_point due) noexcept;

    // Lifecycle.
    void shutdown() noexcept;
    std::vector<task> shutdown_now(std::vector<std::string>* still_running = nullptr);
    job_ptr drain(duration grace);
    // The destructor's part: finishes the tasks, and ends the threads.
    void end_threads() noexcept;
    run_state state() const noexcept { return state_.load(); }
    const job_ptr& termination() const noexcept { return termination_; }
    // Only before the first task.
    void set_annex(std::shared_ptr<task_annex> annex) noexcept { annex_ = std::move(annex); }
    task_annex* annex() const noexcept { return annex_.get(); }

    statistics stats() const;
    std::optional<task_timings> timings() const;
    const service_roster& roster() const noexcept { return roster_; }

private:
    friend engine;
    using lock_type = std::unique_lock<std::mutex>;
    using tally = std::atomic<std::uint64_t>;

    // A submitter's place in the line. As a job, it ends when the task is admitted or given up.
    struct place final : job, job_waiter, boost::intrusive::list_base_hook<> {
        place() noexcept : job_waiter(milestone::finished) {}
        void interrupt(bool) noexcept override;
        void wake() noexcept override; // the task has ended: if it is still here, it was cancelled or has expired

        std::weak_ptr<service_core> service;
        task work;
        bool is_async = false;
        errc leaves_for{}; // set when it gives up while it is being served
    };

    std::shared_ptr<service_core> pin() { return std::static_pointer_cast<service_core>(shared_from_this()); }
    bool is_starting_here() const noexcept;

    // Admission. errc{} means that the task has been dealt with.
    errc try_admit(task& t);
    errc admit(lock_type& lock, task& t, bool first_in_line);
    void reject(task& t, errc why);
    bool displace_oldest(task& t, errc& why);
    void refuse(task& t, errc why) noexcept;
    void explain(job* j, errc why) const noexcept;
    void set_deadlines(job& j, const task_options& settings);
    void count_unqueued(tally& outcome) noexcept;
    tally& tally_of_lost(errc why) noexcept { return why == errc::cancelled ? cancelled_ : expired_; }
    void withdraw(job& j, errc why) noexcept override;

    // The waiting line.
    void wait_in_line(task& t, duration patience);
    void leave_line(place& p, errc why) noexcept;
    void serve_line(lock_type& lock) noexcept;
    void dismiss(lock_type& lock, place& p, errc why) noexcept;
    void conclude(place& p, errc why) noexcept;
    void made_room() noexcept;
    void shed_load() noexcept;
    void make_up_for_lost_worker(lock_type& lock) noexcept;

    // Workers.
    void publish() noexcept;
    bool start_worker(lock_type& lock, task* first) noexcept;
    void serve(service_worker& w) noexcept;
    void uncount(service_worker& w) noexcept;
    bool keeps(service_worker& w) noexcept { return !attention_.load(std::memory_order_acquire) || stays(w); }
    bool stays(service_worker& w) noexcept;
    std::optional<time_point> plan_sleep(service_worker& w, time_point idle_since) noexcept;
    void on_work_changed() noexcept override;

    // Running.
    void work_until_dismissed(service_worker& w) noexcept;
    bool take(service_worker& w, closure& out) noexcept;
    void caught(service_worker& w) noexcept;
    void run(service_worker& w, closure& c) noexcept;
    void run_task(service_worker& w, closure& c) noexcept;
    void run_observed(service_worker& w, job* j, closure* bare, time_point since) noexcept;
    bool run_between_hooks(job* j, closure* bare, std::string_view label) noexcept;
    job_ptr watch_for_slowness(std::string_view label) noexcept;
    void run_here(job& j) noexcept override;
    bool has_free_worker() const noexcept override { return engine::has_free_worker(); }
    bool has_work() noexcept override { return !continuations_.empty() || !tasks_->empty(); }

    template <class Hook, class... Args>
    void call_hook(const Hook& hook, Args&&... args) const noexcept {
        try {
            if (hook)
                hook(std::forward<Args>(args)...);
        } catch (...) {
            report(std::current_exception());
        }
    }

    // Lifecycle.
    void advance(lock_type& lock, run_state to) noexcept;
    void try_terminate(lock_type& lock) noexcept;
    void note_no_task(service_worker& w) noexcept;
    bool discard_one() noexcept override;
    void refuse_posts() noexcept override;

    // Fixed at construction.
    executor_service& owner_;
    const options options_;
    const thread_launcher launcher_;
    const bool tracks_load_;
    const bool observes_tasks_; // even a bare task has hooks or timings
    const bool is_fifo_;
    const std::size_t max_waiters_;
    std::stop_source stop_;
    const task_context context_{this, &stop_};
    const std::shared_ptr<alarm_thread> alarms_;
    const job_ptr termination_; // runs on_terminated
    const std::unique_ptr<task_queue> tasks_;
    std::shared_ptr<task_annex> annex_;

    // Copies of what `mutex_` guards, for the paths that do not take it.
    std::atomic<run_state> state_{run_state::running};
    std::atomic<bool> attention_{false}; // a worker may have to leave
    std::atomic<bool> at_max_{false};
    std::atomic<bool> is_understaffed_{false};
    std::atomic<bool> has_line_{false};
    std::atomic<bool> abandoning_{false}; // the destructor has begun
    counter threads_;
    counter largest_threads_;

    fifo_queue continuations_{lot()};

    alignas(cache_line) std::atomic<std::size_t> load_{0}; // see pool_rules
    tally unqueued_{0};                                    // submitted, but never in the queue
    tally rejected_{0}, caller_ran_{0}, evicted_{0}, expired_{0}, cancelled_{0}, drained_{0};

    alignas(cache_line) mutable std::mutex mutex_; // guards the rest, but for the roster
    std::condition_variable launched_;
    pool_rules rules_;
    std::size_t alive_ = 0; // the workers, and those still on their way out
    std::size_t without_task_ = 0;
    std::uint64_t last_number_ = 0;
    os_thread last_departed_; // each departing thread joins the one before
    boost::intrusive::list<place> line_;
    std::size_t async_waiters_ = 0;
    const place* being_served_ = nullptr;
    bool serve_again_ = false;
    bool closed_ = false;
    service_roster roster_;
};

struct service_access {
    static const std::shared_ptr<service_core>& core(const executor_service& s) noexcept { return s.core_; }
};

} // namespace sluice::detail
