#pragma once

#include "admission/task_backend.hpp"

namespace sluice::detail {

class limiter_core;

// A limiter as admission sees it.
class limiter_backend final : public task_backend {
public:
    explicit limiter_backend(limiter_core& core) noexcept : core_(core) {}

private:
    template <class Choose>
    task take(Choose choose) noexcept;

    std::shared_ptr<service_parts> pin() noexcept override;
    const job_host& host() const noexcept override;
    std::string describe(const char* state) const override;
    verdict try_accept(task& t, offer_mode mode) override;
    task take_victim(const job* for_key_of) noexcept override;
    task take_next() noexcept override;
    void on_withdrawn() noexcept override;
    void on_line_emptied() noexcept override;
    time_point oldest() noexcept override;
    void set_capacity(std::size_t capacity) noexcept override;
    lifecycle::remaining remaining() noexcept override;
    void enter_state(run_state state) noexcept override;
    void on_state_entered() noexcept override;
    void on_drain(duration grace) noexcept override;
    std::size_t unaccepted() const noexcept override;
    void begin_hand_back(std::vector<task>& out) override;
    void stop_running_tasks() noexcept override;
    void refuse_own_thread(const char* call, bool awaits_termination) const override;
    bool refuses_timed_waits() const noexcept override { return false; }
    void wait_idle() override;
    void wait_for_no_work() override { wait_idle(); }
    boost::asio::any_io_executor handler_executor() const override;
    bool needs_this_thread(const job& j) noexcept override;
    void expect_disposals(const std::function<void()>& drop) noexcept override;
    void dispose(task dropped) noexcept override;
    void report(std::exception_ptr error) const noexcept override;
    statistics stats() const override;
    task_timings timings() const override;
    std::vector<std::string> running_labels() const override;

    limiter_core& core_;
};

} // namespace sluice::detail
