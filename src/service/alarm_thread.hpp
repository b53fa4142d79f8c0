#pragma once

#include "core/thread.hpp"

#include <sluice/detail/job.hpp>

#include <boost/intrusive/set.hpp>

namespace sluice::detail {

// A service's deadlines. They have a thread of their own, started on first use, so that they fire while every worker
// is stuck.
class alarm_thread : public std::enable_shared_from_this<alarm_thread> {
public:
    using action = std::function<void(job&)>;

    explicit alarm_thread(std::string name) noexcept : name_(std::move(name)) {}

    // Calls `act` at `due`, unless `j` has finished by then. Throws std::system_error if the thread cannot start.
    void set(job& j, time_point due, action act);
    void stop() noexcept;

private:
    struct alarm final : job_waiter, recycled, boost::intrusive::set_base_hook<> {
        alarm(std::shared_ptr<alarm_thread> o, job& j, time_point d, action a) noexcept
            : job_waiter(milestone::finished), owner(std::move(o)), target(j), due(d), act(std::move(a)) {}

        void wake() noexcept override;
        bool operator<(const alarm& other) const noexcept { return due < other.due; }

        std::shared_ptr<alarm_thread> owner; // a task that was handed back may outlive the service
        job& target;
        time_point due;
        action act;
    };

    void run() noexcept;

    const std::string name_;
    std::mutex mutex_; // guards the rest
    std::condition_variable changed_;
    boost::intrusive::multiset<alarm> alarms_;
    time_point waking_at_ = time_point::min();
    bool stopped_ = false;
    os_thread thread_;
};

} // namespace sluice::detail
