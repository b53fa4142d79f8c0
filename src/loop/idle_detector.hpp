#pragma once

#include "loop/loop_set.hpp"

#include <boost/asio/executor_work_guard.hpp>

#include <optional>

namespace sluice::detail {

// Finds, without polling, a moment at which all loops of a set are out of work. Its caller serialises the calls.
//
// An io_context shows that it has no work only by stopping. So every loop has a work guard, but for the one whose turn
// it is. When that one stops, it is guarded and restarted, and the turn passes on. A turn is quiet if the loop had no
// work whenever it was looked at, and has run no handler since its previous turn.
//
// After a whole round of quiet turns, no loop had a handler when the round began: that handler would have run, or
// would still be work. So no handler is left to make more. But a thread outside may have held a work guard on a late
// loop of the round, posted to an early one, and let go just before the late one's turn. A second round finds that.
//
// A guard leaves no trace, so one that an outside thread hands from loop to loop can also stay ahead of the turn. To be
// missed it must move in every quiet round, and in step with the turn. So there are many rounds.
class idle_detector {
public:
    explicit idle_detector(loop_set& loops);

    // Gives the first turn, unless it has been given. Until then no loop runs out of work.
    void begin() noexcept;

    // Records what one call of run() on a loop has done.
    void record(std::size_t loop, bool ran_handlers, bool ran_probes) noexcept;

    // Restarts a stopped loop that no thread is running. Returns true if all loops are out of work.
    bool restart(std::size_t loop) noexcept;

    // Drops its guards for good. On Windows, the loops cannot be shut down until it has.
    void release() noexcept { states_.clear(); }

private:
    struct loop_state {
        std::optional<boost::asio::executor_work_guard<boost::asio::io_context::executor_type>> guard;
        bool ran_handlers = false; // since its previous turn
        bool ran_probes = false;   // likewise
    };

    static constexpr std::size_t quiet_rounds = 16;

    void give_turn(std::size_t loop) noexcept;

    loop_set& loops_;
    std::vector<loop_state> states_;
    std::optional<std::size_t> turn_;
    bool turn_has_seen_work_ = false;
    std::size_t quiet_turns_ = 0; // in a row
};

} // namespace sluice::detail
