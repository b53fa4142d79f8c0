#pragma once

#include "limiter/sample_window.hpp"

#include <sluice/duration.hpp>

namespace sluice::detail {

// Finds the most tasks that a backend can take without queueing them, with no threads, locks or clocks.
//
// Below that number, the knee, latency does not depend on the limit. Above it, latency grows in proportion. The rule
// measures one window of samples at a time, each at one limit, and then takes a step:
//
//   state         the limit is           next
//   climbing      doubled each window    holding, once latency rises; searching, if it began above the knee
//   holding       the centre             probing_low, after some windows
//   probing_low   just below the centre  probing_high
//   probing_high  just above the centre  holding, with the centre moved towards the knee; climbing or searching, if
//                                        the probes show the knee to be far off
//   searching     halved each window     holding, once latency is normal or has stopped falling; climbing, if it
//                                        never fell
//   retreating    cut again and again    climbing, once tasks succeed
//
// A jump in latency starts a search from holding or probing. A run of time-outs starts a retreat from any state. A
// window in which tasks did not wait says nothing about the limit, and leads to holding.
//
// To one limiter, the load of others on the same backend looks like slower calls. So until its probes show that latency
// follows its own limit, it searches sooner and further, and does not climb from a latency that it has had to accept.
class adaptive_rule {
public:
    struct sample {
        std::chrono::nanoseconds held; // how long the task held its place
        std::size_t under_way;         // the places taken as it ended, its own included
        bool timed_out;
        time_point now;
    };

    // Requires 1 <= least <= most. `start` is clamped to them.
    adaptive_rule(std::size_t least, std::size_t most, std::size_t start) noexcept;

    // Keeps what it has learnt.
    void set_bounds(std::size_t least, std::size_t most) noexcept;

    std::size_t limit() const noexcept { return limit_; }

    void observe(const sample& s) noexcept;

private:
    enum class state : unsigned char { climbing, holding, probing_low, probing_high, searching, retreating };

    // What is kept of a window.
    struct reading {
        double limit = 0;
        double latency = 0;
        double throughput = 0;
    };

    // When a window ends.
    bool timeouts_prevail(const sample& s) noexcept;
    bool is_descending() const noexcept;
    bool tasks_wait() const noexcept;
    bool may_be_sharing() const noexcept;
    double expected_latency() const noexcept;
    bool has_jumped_to(double latency) const noexcept;
    bool latency_has_dropped() const noexcept;
    bool window_is_complete(time_point now) const noexcept;
    void review(time_point now) noexcept;
    void learn_from_window() noexcept;
    void open_window(std::size_t old_limit, time_point now) noexcept;

    // What each state does with a window.
    void step(const reading& r) noexcept;
    void climb(const reading& r) noexcept;
    void search(const reading& r) noexcept;
    void compare_probes(const reading& low, const reading& high) noexcept;
    void make_room(const reading& r) noexcept;

    // The ways into the states.
    void start_climb(double limit, double top) noexcept;
    void start_search(const reading& from, double limit) noexcept;
    void retreat(std::size_t under_way) noexcept;
    void hold(double centre) noexcept;

    std::size_t nearest_limit(double limit) const noexcept;
    std::size_t low_probe() const noexcept;
    std::size_t high_probe() const noexcept;

    std::size_t least_;
    std::size_t most_;
    std::size_t limit_;

    sample_window window_;
    time_point changed_at_ = time_point::min();   // when limit_ last changed
    time_point opened_at_;                        // when window_ got its first sample
    std::chrono::nanoseconds previous_timeout_{}; // the longest in the window before
    double unsettled_;                            // places whose samples still show the limit before this one
    std::size_t timeouts_in_a_row_ = 0;
    time_point first_timeout_at_; // of those

    double centre_;              // the estimate of the knee
    double unloaded_ = 0;        // the latency below the knee; 0 while it is unknown
    double variation_ = 0;       // sample_window::variation(), averaged over windows; 0 during the first
    double top_;                 // the most that this climb or search may arrive at
    double best_throughput_ = 0; // of this climb or search
    double mean_slope_;          // of the recent probes
    double usual_centre_ = 0;    // centre_, averaged over many windows
    reading previous_;           // the window that the next is to be compared with

    std::size_t windows_to_hold_ = 0;
    int rough_probes_ = 0; // still to be made with a higher gain
    int flat_probes_ = 0;  // in a row, over which latency hardly changed
    int steep_probes_ = 0; // over which it grew with the limit, since the last that raised the centre
    state state_ = state::climbing;
    bool trusts_unloaded_ = false; // whether unloaded_ is known to have been measured below the knee
};

} // namespace sluice::detail
