#include <sluice/manual_clock.hpp>

#include "time/virtual_time.hpp"

namespace sluice {

void detail::virtual_time::move(duration d, bool jumps) {
    if (d.count() < 0)
        throw_invalid_argument("a manual_clock", "cannot go back: the duration is negative");
    lock_type held = lock();
    const bool is_inside_task = mover_ == std::this_thread::get_id();
    mover_left_.wait(held, [&] { return is_inside_task || mover_ == std::thread::id(); });
    const time_point target = std::min(later(now(), d), never - clock::duration(1)); // never stays ahead
    if (is_inside_task || jumps)
        now_.store(target);
    if (is_inside_task)
        return;

    mover_ = std::this_thread::get_id();
    while (first_due() <= target) {
        now_.store(std::max(now(), first_due()));
        {
            const ringing first = take_first();
            held.unlock();
            first();
        }
        held.lock();
    }
    now_.store(std::max(now(), target));
    mover_ = {};
    mover_left_.notify_all();
}

manual_clock::manual_clock() : time_(std::make_shared<detail::virtual_time>()) {}

std::chrono::steady_clock::time_point manual_clock::now() const noexcept {
    return time_->now();
}

// These work on a copy of the pointer, since a task may destroy the clock.
void manual_clock::advance(duration d) {
    std::shared_ptr(time_)->move(d, false);
}

void manual_clock::stall(duration d) {
    std::shared_ptr(time_)->move(d, true);
}

} // namespace sluice
