#pragma once

#include "admission/service_parts.hpp"
#include "queue/task_queue.hpp"
#include "service/scheduled_work.hpp"
#include "service/worker_group.hpp"

namespace sluice::detail {

class service_core;

// An executor_service as admission sees it: a queue, and Java's rule for when a task gets a thread of its own instead.
class service_backend final : public task_backend {
public:
    service_backend(service_core& core, const queue_settings& queue, consumer_signal& consumers, job_host& host);

    task_queue& tasks() const noexcept { return *tasks_; }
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

    std::shared_ptr<service_parts> pin() noexcept override;
    void on_withdrawn() noexcept override;

private:
    verdict accept_slowly(task& t, offer_mode mode);
    verdict accept_by_rule(task& t, offer_mode mode);
    std::uint64_t accepted() const noexcept;
    task taken(bool found, const closure& c) noexcept;

    std::string describe(const char* state) const override;
    verdict try_accept(task& t, offer_mode mode) override;
    task take_victim(const job*) noexcept override;
    task take_older(time_point cutoff) noexcept override;
    task take_next() noexcept override;
    time_point oldest() noexcept override { return tasks_->oldest(); }
    void set_capacity(std::size_t capacity) noexcept override;

    lifecycle::remaining remaining() noexcept override;
    void enter_state(run_state state) noexcept override;
    void on_state_entered() noexcept override;
    void before_shutdown() noexcept override;
    void hand_back_scheduled(std::vector<task>& out) override;
    void stop_running_tasks() noexcept override;

    void refuse_own_thread(const char* call) const override;
    bool refuses_timed_waits() const noexcept override { return true; }
    void refuse_own_context(const void* context) const override;
    void refuse_own_coroutine() const override;
    void wait_idle() override;
    void wait_for_no_work() override;
    bool needs_this_thread(const job& j) noexcept override;
    void report(std::exception_ptr error) const noexcept override;

    statistics stats() const override;
    task_timings timings() const override;
    std::vector<std::string> running_labels() const override;

    service_core& core_;
    const bool is_handoff_;
    const std::unique_ptr<task_queue> tasks_;
    std::atomic<bool> has_deep_queue_;
    std::shared_ptr<scheduled_work> schedule_;
    std::atomic<std::uint64_t> excused_{0};
};

} // namespace sluice::detail
