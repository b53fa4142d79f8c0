#include <sluice/manual_clock.hpp>

#include "schedule/virtual_time.hpp"

namespace sluice {
namespace detail {

class virtual_time::schedule final : public schedule_core {
public:
    schedule(std::shared_ptr<virtual_time> time, error_handler on_error)
        : schedule_core("scheduler", std::move(on_error)), time_(std::move(time)) {}

    using schedule_core::peek;

    void run_first(time_point limit) noexcept {
        const auto first = peek();
        if (!first || first->first > limit) // another thread has cancelled it
            return;
        time_->now_.store(std::max(now(), first->first));
        if (due_run r = take_due(now()); r.job)
            run(r);
    }

    time_point now() const noexcept override { return time_->now(); }

private:
    bool runs_in_real_time() const noexcept override { return false; }
    std::uint64_t next_rank() noexcept override { return time_->ranks_++; }

    const std::shared_ptr<virtual_time> time_;
};

std::shared_ptr<schedule_core> virtual_time::make_schedule(error_handler on_error) {
    auto fresh = std::make_shared<schedule>(shared_from_this(), std::move(on_error));
    const std::lock_guard lock(mutex_);
    std::erase_if(schedules_, [](const auto& s) { return s.expired(); });
    schedules_.push_back(fresh);
    return fresh;
}

std::shared_ptr<virtual_time::schedule> virtual_time::first_due_by(time_point limit) {
    std::unique_lock lock(mutex_);
    const auto candidates = schedules_;
    lock.unlock();
    std::shared_ptr<schedule> best;
    std::pair<time_point, std::uint64_t> best_key(limit, UINT64_MAX);
    for (const auto& weak : candidates) {
        const auto s = weak.lock();
        if (const auto key = s ? s->peek() : std::nullopt; key && *key < best_key) {
            best = s;
            best_key = *key;
        }
    }
    return best;
}

void virtual_time::move(duration d, bool jump) {
    if (d.count() < 0)
        throw_invalid_argument("a manual_clock", "cannot go back: the duration is negative");
    std::unique_lock lock(mutex_);
    const bool inside_task = mover_ == std::this_thread::get_id();
    mover_left_.wait(lock, [&] { return inside_task || mover_ == std::thread::id(); });
    const time_point target = std::min(later(now(), d), never - clock::duration(1)); // never stays ahead
    if (inside_task || jump)
        now_.store(target);
    if (inside_task)
        return;
    mover_ = std::this_thread::get_id();
    lock.unlock();

    const on_exit leave([this] {
        const std::lock_guard again(mutex_);
        mover_ = {};
        mover_left_.notify_all();
    });
    while (const auto s = first_due_by(target))
        s->run_first(target);
    now_.store(std::max(now(), target));
}

} // namespace detail

manual_clock::manual_clock() : time_(std::make_shared<detail::virtual_time>()) {}

std::chrono::steady_clock::time_point manual_clock::now() const noexcept {
    return time_->now();
}

void manual_clock::advance(duration d) {
    std::shared_ptr(time_)->move(d, false);
}

void manual_clock::stall(duration d) {
    std::shared_ptr(time_)->move(d, true);
}

} // namespace sluice
