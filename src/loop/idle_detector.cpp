#include "loop/idle_detector.hpp"

namespace sluice::detail {

namespace {

// Releasing a guard stops a loop only if it has no work. A stop() of the program's at that moment looks the same, so
// one answer is not trusted: to mislead this, the program must call that between each restart and the look after it.
bool is_out_of_work(boost::asio::io_context& io) noexcept {
    for (int looks = 0; looks < 32; ++looks) {
        io.restart();
        boost::asio::make_work_guard(io).reset();
        if (!io.stopped())
            return false;
    }
    return true;
}

} // namespace

idle_detector::idle_detector(loop_set& loops) : loops_(loops), states_(loops.size()) {
    for (std::size_t i = 0; i < states_.size(); ++i)
        states_[i].guard.emplace(loops[i].get_executor());
}

void idle_detector::begin() noexcept {
    if (!turn_)
        give_turn(0);
}

void idle_detector::record(std::size_t loop, bool ran_handlers, bool ran_probes) noexcept {
    states_[loop].ran_handlers |= ran_handlers;
    states_[loop].ran_probes |= ran_probes;
}

bool idle_detector::restart(std::size_t loop) noexcept {
    boost::asio::io_context& io = loops_[loop];
    io.restart();
    if (turn_ != loop)
        return false;
    // The program may have stopped the loop, or given it work since it stopped. A guard runs no handler, so only this
    // keeps the turn from counting as quiet.
    if (!is_out_of_work(io)) {
        turn_has_seen_work_ = true;
        return false;
    }

    loop_state& state = states_[loop];
    state.guard.emplace(io.get_executor());
    io.restart();
    // A pending probe looks like work, and frequent ones would keep the pool from ever ending.
    const bool quiet = !state.ran_handlers && (!turn_has_seen_work_ || state.ran_probes);
    state.ran_handlers = state.ran_probes = false;
    quiet_turns_ = quiet ? quiet_turns_ + 1 : 0;
    if (quiet_turns_ == quiet_rounds * states_.size())
        return true;
    give_turn((loop + 1) % states_.size());
    return false;
}

void idle_detector::give_turn(std::size_t loop) noexcept {
    turn_ = loop;
    states_[loop].guard.reset();
    turn_has_seen_work_ = !loops_[loop].stopped();
}

} // namespace sluice::detail
