#pragma once

#include "schedule/schedule_core.hpp"

#include <thread>

namespace sluice::detail {

// The state of a manual_clock, which its schedulers and their futures share.
class virtual_time : public std::enable_shared_from_this<virtual_time> {
public:
    time_point now() const noexcept { return now_.load(); }
    void move(duration d, bool jump);
    std::shared_ptr<schedule_core> make_schedule(error_handler on_error);

private:
    class schedule;
    std::shared_ptr<schedule> first_due_by(time_point limit);

    std::atomic<time_point> now_{};
    std::atomic<std::uint64_t> ranks_{0}; // shared, so that ties between schedulers keep their order too

    std::mutex mutex_; // guards the rest
    std::condition_variable mover_left_;
    std::thread::id mover_;
    std::vector<std::weak_ptr<schedule>> schedules_;
};

} // namespace sluice::detail
