#pragma once

#include "admission/task_store.hpp"
#include "queue/fifo_queue.hpp"
#include "service/scheduled_work.hpp"

namespace sluice::detail {

// Where an executor_service keeps its tasks: a queue, and Java's rule for when a task gets a thread of its own instead.
class service_store final : public task_store {
public:
    service_store(service_core& core, const queue_settings& queue, consumer_signal& consumers, job_host& host,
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
    const job_host& host() const noexcept override { return host_; }
    void on_withdrawn() noexcept override;
    // Adds the tasks that have been accepted, and those that wait.
    void add_to(statistics& s) const noexcept;

private:
    verdict accept_slowly(task& t, offer_mode mode, bool queue_was_full);
    verdict accept_by_rule(task& t, offer_mode mode);
    std::uint64_t accepted_outside_queue() const noexcept;
    task taken(bool found, const closure& c) noexcept;

    bool is_saturated() const noexcept override;
    task take_victim(const job*) noexcept override;
    task take_next() noexcept override;
    void set_capacity(std::size_t capacity) noexcept override;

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

inline verdict service_store::try_accept(task& t, offer_mode mode) {
    using result = task_queue::result;
    // A task from the waiting line must see all the room that has been made, which only push_mode::always does.
    if (grows_on_demand_ || mode == offer_mode::may_line_up)
        return accept_slowly(t, mode, false);
    const result pushed =
        fifo_ ? fifo_->push(t, task_queue::push_mode::if_open) : tasks_->push(t, task_queue::push_mode::if_open);
    return pushed == result::queued ? verdict::accepted : accept_slowly(t, mode, pushed == result::full);
}

} // namespace sluice::detail
