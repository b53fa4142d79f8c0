#include "limiter/intake.hpp"

#include "limiter/limiter_core.hpp"

namespace sluice::detail {

// A limiter that is shut down and has nothing left may already have told its shutdown_control so.
intake::intake(std::shared_ptr<limiter_core> core) noexcept {
    const limiter_core::lock_type lock(core->lock_);
    if (core->state_ == run_state::running ||
        (core->state_ == run_state::shutdown && (core->has_unfinished() || core->intakes_ > 0))) {
        ++core->intakes_;
        core_ = std::move(core);
    }
}

bool intake::is_open() const noexcept {
    return core_ && core_->parts().control.state() < run_state::stop;
}

void intake::close() noexcept {
    if (const std::shared_ptr<limiter_core> core = std::move(core_)) {
        limiter_core::locked_call lock(*core);
        --core->intakes_;
        core->unaccepted_ -= unaccepted_;
        core->follow_up(lock);
    }
}

void intake::add(task t) {
    core_->parts_.entrance.prepare(t, {});
    auto entry = std::make_unique<limiter_entry>(t);
    limiter_core::locked_call lock(*core_);
    if (core_->state_ < run_state::stop && core_->slots_.add_late(std::move(entry), t, *core_))
        core_->dispatch(lock);
}

std::size_t intake::waiting() const noexcept {
    const limiter_core::lock_type lock(core_->lock_);
    return core_->slots_.late();
}

void intake::set_unaccepted(std::size_t clients) noexcept {
    const limiter_core::lock_type lock(core_->lock_);
    core_->unaccepted_ -= std::exchange(unaccepted_, static_cast<unsigned>(clients)); // listen() takes an int
    core_->unaccepted_ += unaccepted_;
}

} // namespace sluice::detail
