#pragma once

#include <sluice/duration.hpp>

namespace sluice::detail {

// Says when a handler that runs one task after another must return, so that its executor's other handlers get a turn.
class turn_budget {
public:
    // A turn that may run only one task needs no clock.
    explicit turn_budget(std::size_t most_tasks) noexcept
        : most_tasks_(most_tasks), end_(most_tasks > 1 ? clock::now() + longest : time_point()) {}

    // To be called after each task. The clock costs as much as a small task, so it is read after 1, 2, 4, 8 and then
    // every 16 of them.
    bool allows_another() noexcept {
        if (++tasks_ >= most_tasks_)
            return false;
        if (tasks_ < next_reading_)
            return true;
        next_reading_ += std::min<std::size_t>(next_reading_, 16);
        return clock::now() < end_;
    }

private:
    static constexpr std::chrono::microseconds longest{50};

    const std::size_t most_tasks_;
    const time_point end_;
    std::size_t tasks_ = 0;
    std::size_t next_reading_ = 1;
};

} // namespace sluice::detail
