#include "limiter/adaptive_rule.hpp"

#include <cmath>
#include <numeric>

namespace sluice::detail {

namespace {
namespace adaptive_tuning {

// Windows. Probes compare latencies that differ by a tenth, and the other states ones that differ by half.
constexpr double probe_error = 0.03; // the standard error of a window's latency, as a share of it
constexpr double coarse_error = 0.05;
constexpr double least_variation = 0.08; // a long queue makes successive samples alike, and no more precise
constexpr double most_variation = 16;    // bounds a window's length
constexpr std::size_t least_samples = 16;
constexpr std::size_t review_interval = 8; // samples
constexpr double memory_weight = 0.25;     // of a new window, in the averages over windows

// Quick tasks end first, so the earliest samples hide both the mean and its variation.
constexpr std::size_t first_window_samples = 256;
constexpr std::chrono::milliseconds first_window_time{500};
constexpr double first_window_variation = 0.5; // with more, its mean is not used

// Signs of load. Latencies are multiples of the unloaded one.
constexpr double waiting_share = 0.1; // of samples that find every place taken
constexpr double dropped_latency = 0.5;
constexpr double normal_latency = 1.2;
constexpr double raised_latency = 1.25;
constexpr double jumped_latency = 1.5;
constexpr double jump_errors = 3; // standard errors

// Retreats.
constexpr std::size_t timeouts_to_retreat = 8; // in a row, which a minority of calls that hang seldom makes
constexpr std::size_t timeouts_to_retreat_further = 4;
constexpr int run_parts = 4;             // the run must also last for one of this many parts of a time-out
constexpr std::size_t first_retreat = 2; // these two divide the limit
constexpr std::size_t further_retreat = 4;

// Probes. A slope is that of log latency against log limit: 0 below the knee, and 1 above it.
constexpr double probe_width = 0.1;
constexpr double flat_slope = 0.3;
constexpr double target_slope = 0.65; // over a half, which puts the centre just above the knee
constexpr double steep_slope = 0.8;
constexpr double most_slope = 1.6;
constexpr double gain = 0.1;
constexpr double rough_gain = 0.2; // for the first probes after a climb or a search, whose result is rough
constexpr int rough_probes = 3;
constexpr int flat_probes_to_climb = 2;
constexpr int steep_probes_to_search = 4;
constexpr std::size_t held_windows = 3;
constexpr std::size_t most_held_windows = 16;

// Climbs and searches.
constexpr double first_climb = 1.5; // from the centre, which may be near the knee after all
constexpr double useful_cut = 0.75; // a halving that leaves more of the latency than this began near the knee

// Sharing. Above the knee, each of N equal limiters on one backend sees a slope of 1 / N.
constexpr double lone_slope = 0.55;  // a mean slope between that of two limiters and that of one, target_slope
constexpr double first_slope = 0.45; // a new limiter may have joined others
constexpr double least_slope = -0.4; // lets noise count both ways in the mean
constexpr double slope_weight = 0.1;
constexpr double shared_useful_cut = 0.9; // a halving takes away only this limiter's part of the queue
constexpr double shared_climb_latency = 1.1;
constexpr double most_shared_rise = 3; // others add their load in smaller steps, and each step starts a search
constexpr double usual_weight = 0.02;  // slow enough that a limit which keeps growing leaves the average behind
constexpr double usual_share = 0.9;    // under 1, so that limiters which keep raising each other's latency shrink
constexpr double room_kept = 0.8;      // after a window, so that a brief rise in latency makes no task wait

// Enough places that random arrivals, which keep this many taken on average, do not wait even if they double.
double room_for(double under_way) noexcept {
    return 2 * under_way + 4 * std::sqrt(under_way) + 8;
}

double bounded_variation(const sample_window& window) noexcept {
    return std::clamp(window.variation(), least_variation, most_variation);
}

void blend(double& average, double value, double weight = memory_weight) noexcept {
    average += weight * (value - average);
}

} // namespace adaptive_tuning
} // namespace

adaptive_rule::adaptive_rule(std::size_t least, std::size_t most, std::size_t start) noexcept
    : least_(least), most_(most), limit_(std::clamp(start, least, most)), unsettled_(static_cast<double>(limit_)),
      centre_(static_cast<double>(limit_)), top_(HUGE_VAL), mean_slope_(adaptive_tuning::first_slope) {}

void adaptive_rule::set_bounds(std::size_t least, std::size_t most) noexcept {
    least_ = least;
    most_ = most;
    centre_ = std::clamp(centre_, static_cast<double>(least), static_cast<double>(most));
    const std::size_t old_limit = limit_;
    limit_ = std::clamp(limit_, least, most);
    if (limit_ == old_limit)
        return;
    if (unloaded_ > 0 && state_ != state::retreating)
        hold(static_cast<double>(limit_)); // the step that was under way has lost its point of comparison
    open_window(old_limit, changed_at_);
}

void adaptive_rule::observe(const sample& s) noexcept {
    if (timeouts_prevail(s)) {
        const std::size_t old_limit = limit_;
        retreat(s.under_way);
        open_window(old_limit, s.now);
    } else if (unsettled_ > 0) {
        // A limit that is far from being reached has few places to settle. Where times vary widely, a place sees
        // several quick tasks before it has its share of the slow ones.
        unsettled_ = std::min(unsettled_, 2 * static_cast<double>(s.under_way)) - 2 / (1 + std::max(variation_, 1.0));
    } else {
        if (window_.count() == 0)
            opened_at_ = s.now;
        window_.add(s.held, s.under_way, s.under_way >= limit_, s.timed_out);
        if (window_.count() % adaptive_tuning::review_interval == 0)
            review(s.now);
    }
}

// This does not wait for a window, since every call that is abandoned lengthens the backend's queue.
bool adaptive_rule::timeouts_prevail(const sample& s) noexcept {
    using namespace adaptive_tuning;
    if (!s.timed_out) {
        timeouts_in_a_row_ = 0;
        return false;
    }
    if (later(s.now, -s.held) < changed_at_) // it began under the previous limit
        return false;
    if (timeouts_in_a_row_++ == 0)
        first_timeout_at_ = s.now;
    // Tasks that hung together time out together. Those that take their places must have had time to succeed.
    if (between(first_timeout_at_, s.now) < s.held / run_parts)
        return false;
    const std::size_t enough = state_ == state::retreating ? timeouts_to_retreat_further : timeouts_to_retreat;
    return timeouts_in_a_row_ >= std::max(enough, s.under_way / 2);
}

bool adaptive_rule::is_descending() const noexcept {
    return state_ == state::searching || state_ == state::retreating;
}

bool adaptive_rule::tasks_wait() const noexcept {
    return window_.share_full() >= adaptive_tuning::waiting_share;
}

// This is also true of a lone limiter that is kept below the knee, since its probes are just as flat.
bool adaptive_rule::may_be_sharing() const noexcept {
    return mean_slope_ < adaptive_tuning::lone_slope;
}

// The high probe of a small limit is a large step, and is expected to raise latency by as much.
double adaptive_rule::expected_latency() const noexcept {
    return state_ == state::probing_high ? unloaded_ * static_cast<double>(limit_) / centre_ : unloaded_;
}

bool adaptive_rule::has_jumped_to(double latency) const noexcept {
    using namespace adaptive_tuning;
    if (unloaded_ == 0 || is_descending())
        return false;
    if (state_ == state::climbing && trusts_unloaded_) // the knee is worked out from this window, so it must be whole
        return false;
    const double threshold = jumped_latency * expected_latency();
    if (latency <= threshold || !tasks_wait())
        return false;
    const double deviation = std::max(threshold * std::sqrt(variation_), latency * std::sqrt(window_.variation()));
    return latency > threshold + jump_errors * deviation / std::sqrt(static_cast<double>(window_.count()));
}

// The window's variation is then that of two kinds of task, of which one is past.
bool adaptive_rule::latency_has_dropped() const noexcept {
    return window_.latency() < adaptive_tuning::dropped_latency * unloaded_;
}

bool adaptive_rule::window_is_complete(time_point now) const noexcept {
    using namespace adaptive_tuning;
    const auto count = static_cast<double>(window_.count());
    if (count < 2 * window_.under_way())
        return false;
    if (state_ == state::retreating) // it need only show that tasks succeed
        return true;
    // Time-outs recur in waves, one time-out apart, and a window must span a whole one.
    const std::chrono::nanoseconds age = between(opened_at_, now);
    if (age < std::max(window_.longest_timeout(), previous_timeout_))
        return false;
    if (variation_ == 0)
        return window_.count() >= first_window_samples || age >= first_window_time;
    const double error = state_ == state::climbing || state_ == state::searching ? coarse_error : probe_error;
    // A window that has yet to see one of the rare slow tasks would think itself precise, were it the only judge.
    const double variation = latency_has_dropped() ? variation_ : std::max(variation_, bounded_variation(window_));
    return count * error * error >= variation;
}

void adaptive_rule::review(time_point now) noexcept {
    using namespace adaptive_tuning;
    if (window_.count() < least_samples)
        return;
    // Time-outs come in waves, so only the successes can end a window early.
    const bool is_complete = window_is_complete(now);
    const bool has_jumped = has_jumped_to(is_complete ? window_.latency() : window_.success_time());
    if (!has_jumped && !is_complete)
        return;

    const std::size_t old_limit = limit_;
    const auto limit = static_cast<double>(limit_);
    // A window that shows a jump is partly from before it, so its throughput is not used, and a search begins by
    // measuring the same limit again.
    if (window_.is_mostly_timeouts()) {
        retreat(limit_);
    } else if (variation_ == 0 && window_.variation() > first_window_variation) {
        variation_ = bounded_variation(window_); // and the next window is sized by it
    } else if (latency_has_dropped() && !is_descending()) {
        unloaded_ = window_.latency(); // and the same limit is measured again
    } else if (has_jumped && state_ == state::climbing) {
        climb({limit, window_.latency(), 0});
    } else if (has_jumped) {
        start_search({limit, HUGE_VAL, 0}, limit);
    } else {
        learn_from_window();
        step({limit, window_.latency(), window_.throughput()});
    }
    open_window(old_limit, now);
}

void adaptive_rule::learn_from_window() noexcept {
    using namespace adaptive_tuning;
    if (unloaded_ == 0) {
        unloaded_ = window_.latency();
        variation_ = bounded_variation(window_);
    } else if (!latency_has_dropped() && state_ != state::retreating) {
        blend(variation_, bounded_variation(window_));
    }
}

void adaptive_rule::open_window(std::size_t old_limit, time_point now) noexcept {
    previous_timeout_ = window_.longest_timeout();
    window_ = {};
    if (limit_ != old_limit) {
        unsettled_ = static_cast<double>(std::max(limit_, old_limit));
        timeouts_in_a_row_ = 0;
        changed_at_ = now;
    }
}

void adaptive_rule::step(const reading& r) noexcept {
    using namespace adaptive_tuning;
    if (!tasks_wait())
        return make_room(r);
    // Limiters that share a backend see the same latencies. If each keeps the lowest, they agree on when latency is
    // raised, and search together. No one of them could empty the backend's queue.
    if (may_be_sharing() && state_ != state::retreating) {
        unloaded_ = std::min(unloaded_, r.latency);
        if (state_ != state::climbing && state_ != state::searching && r.latency > raised_latency * expected_latency())
            return start_search(r, r.limit / 2);
    }
    switch (state_) {
    case state::retreating:
        // The time-outs may have come from slower calls, so the old latency is no guide.
        unloaded_ = r.latency;
        trusts_unloaded_ = limit_ == least_;
        best_throughput_ = r.throughput;
        previous_ = r;
        // Slow tasks make for long windows, so the first step covers half of the doublings that lead back.
        return start_climb(std::max(2 * r.limit, std::sqrt(r.limit * top_)), top_);
    case state::climbing:
        return climb(r);
    case state::searching:
        return search(r);
    case state::holding:
        blend(usual_centre_, centre_, usual_weight);
        if (least_ < most_ && --windows_to_hold_ == 0) {
            state_ = state::probing_low;
            limit_ = low_probe();
        }
        return;
    case state::probing_low:
        previous_ = r;
        state_ = state::probing_high;
        limit_ = high_probe();
        return;
    case state::probing_high:
        return compare_probes(previous_, r);
    }
}

void adaptive_rule::climb(const reading& r) noexcept {
    using namespace adaptive_tuning;
    best_throughput_ = std::max(best_throughput_, r.throughput);
    // Had the previous window been above the knee, this step would have raised latency in proportion.
    if (previous_.limit > 0 && r.latency < useful_cut * previous_.latency * r.limit / previous_.limit)
        trusts_unloaded_ = true;

    if (r.latency <= raised_latency * unloaded_) {
        unloaded_ = std::min(unloaded_, std::midpoint(unloaded_, r.latency));
        previous_ = r;
        start_climb(2 * r.limit, top_);
    } else if (trusts_unloaded_) {
        hold(best_throughput_ * unloaded_);
    } else {
        // The search goes on from where the climb began. The backend's queue may still have been filling then.
        const double latency = std::max(previous_.latency, r.latency * previous_.limit / r.limit);
        start_search({r.limit, latency, best_throughput_}, previous_.limit / 2);
    }
}

void adaptive_rule::search(const reading& r) noexcept {
    using namespace adaptive_tuning;
    best_throughput_ = std::max(best_throughput_, r.throughput);
    if (trusts_unloaded_ && r.latency < normal_latency * unloaded_)
        return hold(std::min(best_throughput_ * unloaded_, top_));
    const bool may_be_from_others = may_be_sharing() && trusts_unloaded_ && r.latency < most_shared_rise * unloaded_;
    if (r.latency < (may_be_from_others ? shared_useful_cut : useful_cut) * previous_.latency && limit_ > least_) {
        previous_ = r;
        limit_ = std::max(limit_ / 2, least_);
        return;
    }

    // What is left of the latency is not from this limiter's queueing. It may be from that of others, which would take
    // a climb from here for slower calls, and climb in their turn.
    unloaded_ = r.latency;
    trusts_unloaded_ = true;
    const double knee = std::min(best_throughput_ * unloaded_, top_);
    if (may_be_from_others) {
        usual_centre_ *= usual_share;
        return hold(std::max(r.limit, std::min({knee, centre_, usual_centre_})));
    }
    hold(knee);
    if (knee * normal_latency > top_) // no queueing was seen at all, so the knee may be higher
        start_climb(first_climb * knee, HUGE_VAL);
}

void adaptive_rule::compare_probes(const reading& low, const reading& high) noexcept {
    using namespace adaptive_tuning;
    if (high.limit <= low.limit) // the bounds have changed
        return hold(centre_);
    const double slope = std::log(high.latency / low.latency) / std::log(high.limit / low.limit);
    flat_probes_ = slope < flat_slope ? flat_probes_ + 1 : 0;
    steep_probes_ = slope < target_slope ? 0 : steep_probes_ + (slope > steep_slope ? 1 : 0);
    blend(mean_slope_, std::clamp(slope, least_slope, most_slope), slope_weight);
    const bool is_raised = low.latency > raised_latency * unloaded_;
    if (low.latency < unloaded_ || (slope <= steep_slope && !is_raised && !may_be_sharing()))
        blend(unloaded_, low.latency);

    // A small part of a crowded backend has flat probes too, but not a low latency.
    if (flat_probes_ >= flat_probes_to_climb && (!may_be_sharing() || low.latency < shared_climb_latency * unloaded_)) {
        if (!may_be_sharing())
            unloaded_ = std::midpoint(unloaded_, std::midpoint(low.latency, high.latency));
        trusts_unloaded_ = true;
        best_throughput_ = high.throughput;
        start_climb(std::max(first_climb * centre_, high.limit + 1), HUGE_VAL);
    } else if (is_raised && slope > target_slope) {
        start_search(high, high.limit / 2);
    } else if (steep_probes_ >= steep_probes_to_search) {
        trusts_unloaded_ = false;
        start_search(high, high.limit / 2);
    } else {
        const bool is_rough = rough_probes_ > 0;
        rough_probes_ -= is_rough ? 1 : 0;
        hold(centre_ * std::exp((is_rough ? rough_gain : gain) * (target_slope - std::clamp(slope, 0.0, most_slope))));
        // Probes are spaced out once the centre seems right, and the wide ones of a small limit more so.
        if (!is_rough && flat_probes_ == 0)
            windows_to_hold_ = std::max({windows_to_hold_, held_windows, most_held_windows / limit_});
    }
}

// For a window in which tasks did not wait.
void adaptive_rule::make_room(const reading& r) noexcept {
    using namespace adaptive_tuning;
    const double room = room_for(window_.under_way());
    const bool is_normal = r.latency < normal_latency * unloaded_;
    // While more and more places are needed, a queue may be building, and its latency must not pass for normal.
    if (r.latency < unloaded_ || (window_.share_full() == 0 && is_normal && room <= centre_))
        blend(unloaded_, r.latency);
    const double centre = state_ == state::probing_low || state_ == state::holding ? centre_ : r.limit;
    flat_probes_ = steep_probes_ = 0;
    // Spare places would leave other limiters to do all the backing off. Once tasks wait, a search finds the cause.
    if (r.latency > jumped_latency * unloaded_)
        return hold(room_kept * centre);
    hold(is_normal ? std::max(centre, room) : centre);
}

// Goes up to `limit`, or holds if it is already as high as it may be.
void adaptive_rule::start_climb(double limit, double top) noexcept {
    const std::size_t next = nearest_limit(std::min(limit, top));
    flat_probes_ = steep_probes_ = 0;
    if (next <= limit_)
        return hold(static_cast<double>(limit_));
    state_ = state::climbing;
    rough_probes_ = adaptive_tuning::rough_probes;
    top_ = top;
    limit_ = next;
}

void adaptive_rule::start_search(const reading& from, double limit) noexcept {
    state_ = state::searching;
    rough_probes_ = adaptive_tuning::rough_probes;
    previous_ = from;
    top_ = from.limit;
    best_throughput_ = from.throughput;
    flat_probes_ = steep_probes_ = 0;
    limit_ = nearest_limit(std::floor(limit));
}

void adaptive_rule::retreat(std::size_t under_way) noexcept {
    using namespace adaptive_tuning;
    const bool is_first_step = state_ != state::retreating;
    // A climb that ran into time-outs would do so again, so the next one stops a step short.
    if (is_first_step)
        top_ = static_cast<double>(limit_) / (state_ == state::climbing ? 2 : 1);
    state_ = state::retreating;
    timeouts_in_a_row_ = 0;
    // Once halving has not helped, the backend has a queue of abandoned calls, which each further step adds to.
    limit_ = std::max(std::min(limit_, under_way) / (is_first_step ? first_retreat : further_retreat), least_);
}

void adaptive_rule::hold(double centre) noexcept {
    using namespace adaptive_tuning;
    state_ = state::holding;
    centre_ = std::clamp(centre, static_cast<double>(least_), static_cast<double>(most_));
    limit_ = nearest_limit(centre_);
    // At a bound, probes can only lead away from where the limit should be, unless it was others that drove it down.
    windows_to_hold_ = (limit_ == least_ && !may_be_sharing()) || limit_ == most_ ? most_held_windows : 1;
}

std::size_t adaptive_rule::nearest_limit(double limit) const noexcept {
    if (limit >= static_cast<double>(most_)) // it may not fit in a size_t
        return most_;
    return std::clamp(static_cast<std::size_t>(std::round(limit)), least_, most_);
}

// These two differ by at least 1, if the bounds do.
std::size_t adaptive_rule::low_probe() const noexcept {
    return std::max(std::min(nearest_limit(centre_ * (1 - adaptive_tuning::probe_width)), most_ - 1), least_);
}

std::size_t adaptive_rule::high_probe() const noexcept {
    return std::max(nearest_limit(centre_ * (1 + adaptive_tuning::probe_width)), std::min(low_probe(), most_ - 1) + 1);
}

} // namespace sluice::detail
