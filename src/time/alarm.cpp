#include "time/alarm.hpp"

namespace sluice::detail {
void alarm_clock::ringing::operator()() const noexcept {
    if (owner)
        source->ring_();
}

alarm_clock::ringing alarm_clock::take_first() noexcept {
    auto& first = static_cast<alarm&>(alarms_.first());
    alarms_.erase(first);
    return {&first, first.owner_.lock()};
}

alarm::alarm(std::shared_ptr<alarm_clock> timekeeper, std::function<void()> ring)
    : clock_(std::move(timekeeper)), ring_(std::move(ring)) {
    const auto lock = clock_->lock();
    clock_->alarms_.fit(clock_->enrolled_ + 1);
    ++clock_->enrolled_;
}

alarm::~alarm() {
    const auto lock = clock_->lock();
    if (is_in_timetable())
        clock_->alarms_.erase(*this);
    clock_->alarms_.fit(--clock_->enrolled_); // it only shrinks
}

void alarm::set(time_point due, std::weak_ptr<void> owner, std::uint64_t tie_break) noexcept {
    const auto lock = clock_->lock();
    if (is_in_timetable())
        clock_->alarms_.erase(*this);
    if (due == never)
        return;
    owner_.swap(owner);
    rank = tie_break;
    clock_->alarms_.insert(*this, due);
    clock_->on_set(due);
}

} // namespace sluice::detail
