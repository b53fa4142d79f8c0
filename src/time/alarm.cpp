#include "time/alarm.hpp"

#include <sluice/detail/block_allocator.hpp>

namespace sluice::detail {
namespace {

class job_alarm final : public job_waiter {
public:
    job_alarm(job& j, std::shared_ptr<alarm_clock> timekeeper, std::function<void(job&)> ring)
        : job_waiter(milestone::finished), alarm_(std::move(timekeeper), [this] { ring_(*job_); }), job_(&j),
          ring_(std::move(ring)) {}

    static void set(const std::shared_ptr<job_alarm>& self, time_point due) noexcept {
        self->attached_ = self;
        self->alarm_.set(due, self);
        self->job_->attach(*self);
    }

private:
    void wake() noexcept override { const auto last_use = std::move(attached_); }

    alarm alarm_; // destroyed last, so that the clock outlives whatever user code the others' destructors run
    const job_ptr job_;
    const std::function<void(job&)> ring_;
    std::shared_ptr<job_alarm> attached_; // itself, until the job has finished
};

} // namespace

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

void set_alarm_for(job& j, std::shared_ptr<alarm_clock> timekeeper, time_point due, std::function<void(job&)> ring) {
    job_alarm::set(
        std::allocate_shared<job_alarm>(block_allocator<job_alarm>(), j, std::move(timekeeper), std::move(ring)), due);
}

} // namespace sluice::detail
