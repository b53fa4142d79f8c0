#pragma once

#include "admission/service_parts.hpp"
#include "queue/fifo_queue.hpp"
#include "service/scheduled_work.hpp"
#include "service/worker_group.hpp"

namespace sluice::detail {

class service_core;

// An executor_service as admission sees it: a queue, and Java's rule for when a task gets a thread of its own instead.
class service_backend final : public task_backend {
public:
    service_backend(service_core& core, const queue_settings& queue, consumer_signal& consumers, job_host& host,
                    bool grows_on_demand);

    task_queue& tasks() const noexcept { return *tasks_; }
    // The same queue if it is a FIFO, as most are, for calls that then need not be virtual. Otherwise null.
    fifo_queue* fifo() const noexcept { return fifo_; }
    // Whether a submitter can get far enough ahead for a worker to gain by standing back.
    bool has_deep_queue() const noexcept { return has_deep_queue_.load(std::memory_order_relaxed); }
    // Null unless the service is a scheduled one.
    scheduled_work* schedule() const noexcept { return schedule_.get(); }
    // Only before the first task.
    void set_schedule(std::shared_ptr<scheduled_work> schedule) noexcept { schedule_ = std::move(schedule); }

    // Takes a job that has been claimed or cancelled out of the queue.
    void remove(job& j) noexcept;
    // Refuses the tasks that were queued for a thread which then failed to start.
    void refuse_stranded_tasks() noexcept;
    // The tasks that have been accepted, and have neither ended nor been withdrawn. It is never too low for long, and
    // not at all once the service is shut down.
    std::uint64_t unfinished() const noexcept;
    // For a task that destroys its own service: termination does not wait for it, nor for those that it runs inside.
    void excuse(std::uint64_t tasks) noexcept { excused_.store(tasks); }

    verdict try_accept(task& t, offer_mode mode) override;
    std::shared_ptr<service_parts> pin() noexcept override;
    const job_host& host() const noexcept override { return host_; }
    void on_withdrawn() noexcept override;

private:
    verdict accept_slowly(task& t, offer_mode mode, bool queue_was_full);
    verdict accept_by_rule(task& t, offer_mode mode);
    std::uint64_t accepted_outside_queue() const noexcept;
    task taken(bool found, const closure& c) noexcept;

    std::string describe(const char* state) const override;
    bool is_saturated() const noexcept override;
    task take_victim(const job*) noexcept override;
    task take_next() noexcept override;
    time_point oldest() noexcept override { return tasks_->oldest(); }
    void set_capacity(std::size_t capacity) noexcept override;

    lifecycle::remaining remaining() noexcept override;
    void enter_state(run_state state) noexcept override;
    void on_state_entered() noexcept override;
    void before_shutdown() noexcept override;
    void begin_hand_back(std::vector<task>& out) override;
    void stop_running_tasks() noexcept override;

    void refuse_own_thread(const char* call, bool awaits_termination) const override;
    bool refuses_timed_waits() const noexcept override { return true; }
    void refuse_own_context(const void* context) const override;
    void refuse_own_coroutine() const override;
    void wait_idle() override;
    void wait_for_no_work() override;
    void await_handlers() override;
    bool needs_this_thread(const job& j) noexcept override;
    void report(std::exception_ptr error) const noexcept override;

    statistics stats() const override;
    task_timings timings() const override;
    std::vector<std::string> running_labels() const override;

    service_core& core_;
    const job_host& host_;
    const bool is_handoff_;
    const bool grows_on_demand_;
    const std::unique_ptr<task_queue> tasks_;
    fifo_queue* const fifo_ = dynamic_cast<fifo_queue*>(tasks_.get());
    std::atomic<bool> has_deep_queue_;
    std::shared_ptr<scheduled_work> schedule_;
    std::atomic<std::uint64_t> excused_{0};
};

inline verdict service_backend::try_accept(task& t, offer_mode mode) {
    using result = task_queue::result;
    // A task from the waiting line must see all the room that has been made, which only push_mode::always does.
    if (grows_on_demand_ || mode == offer_mode::may_line_up)
        return accept_slowly(t, mode, false);
    const result pushed =
        fifo_ ? fifo_->push(t, task_queue::push_mode::if_open) : tasks_->push(t, task_queue::push_mode::if_open);
    return pushed == result::queued ? verdict::accepted : accept_slowly(t, mode, pushed == result::full);
}

} // namespace sluice::detail
