// The adaptive limit: its rule step by step, and then a short form of the benchmark's scenarios on a real limiter.

#include "limiter/adaptive_rule.hpp"
#include "limiter/recent_successes.hpp"
#include "support/load_simulation.hpp"
#include "support/support.hpp"

#include <limits>

BOOST_AUTO_TEST_SUITE(adaptive_limit)

using namespace simulation;
using sluice::detail::adaptive_rule;

constexpr std::size_t no_bound = std::numeric_limits<std::size_t>::max();

// Shows a rule a backend with no randomness, whose latency grows in proportion beyond its servers.
struct stepper {
    void step(bool times_out = false) {
        const std::size_t under_way = std::min(demand, rule.limit());
        const double queueing = std::max(1.0, static_cast<double>(under_way) / static_cast<double>(servers));
        const nanoseconds held = scaled(call, queueing);
        now += scaled(held, 1 / static_cast<double>(under_way));
        rule.observe({held, under_way, times_out, now});
    }

    // Returns the limits that it had on the way, in order.
    std::vector<std::size_t> run(int samples, bool time_out = false) {
        std::vector<std::size_t> limits{rule.limit()};
        for (int i = 0; i < samples; ++i) {
            step(time_out);
            if (rule.limit() != limits.back())
                limits.push_back(rule.limit());
        }
        return limits;
    }

    std::vector<std::size_t> next_limits(std::size_t n) {
        std::vector<std::size_t> limits;
        for (int i = 0; i < 100'000 && limits.size() < n; ++i) {
            if (const auto seen = run(1); seen.size() > 1)
                limits.push_back(seen.back());
        }
        return limits;
    }

    void check_stays_within(std::size_t least, std::size_t most, int samples = 5000) {
        const std::vector<std::size_t> limits = run(samples);
        BOOST_TEST(*std::min_element(limits.begin(), limits.end()) >= least);
        BOOST_TEST(*std::max_element(limits.begin(), limits.end()) <= most);
    }

    adaptive_rule rule{1, 1000, 20};
    std::size_t servers = 32;
    std::size_t demand = no_bound;
    nanoseconds call = 20ms;
    sluice::detail::time_point now;
};

BOOST_AUTO_TEST_CASE(the_start_is_clamped_to_the_bounds) {
    BOOST_TEST(adaptive_rule(1, 8, 20).limit() == 8U);
    BOOST_TEST(adaptive_rule(50, no_bound, 20).limit() == 50U);
    BOOST_TEST(adaptive_rule(1, no_bound, no_bound).limit() == no_bound);
}

BOOST_FIXTURE_TEST_CASE(it_doubles_until_latency_rises_and_then_goes_to_the_knee, stepper) {
    servers = 100;
    CHECK_ITEMS(next_limits(6), 40, 80, 160, 100, 90, 110);
    check_stays_within(90, 115);
}

BOOST_FIXTURE_TEST_CASE(it_searches_downwards_if_it_began_above_the_knee, stepper) {
    servers = 4;
    CHECK_ITEMS(next_limits(5), 40, 10, 5, 2, 4);
    check_stays_within(3, 5);
}

BOOST_FIXTURE_TEST_CASE(it_follows_servers_that_go_and_come_back, stepper) {
    run(5000);
    servers = 8;
    run(500);
    check_stays_within(7, 10);
    servers = 32;
    run(2000);
    check_stays_within(28, 38);
}

BOOST_FIXTURE_TEST_CASE(it_does_not_drift_in_an_hour_of_overload, stepper) {
    call = 200ms;
    run(5000);
    while (now.time_since_epoch() < 1h)
        check_stays_within(28, 38);
}

BOOST_FIXTURE_TEST_CASE(slower_calls_cost_one_halving, stepper) {
    run(5000);
    call *= 10;
    const std::vector<std::size_t> limits = run(1000);
    BOOST_TEST(*std::min_element(limits.begin(), limits.end()) >= 14U);
    BOOST_TEST(*std::min_element(limits.begin(), limits.end()) <= 19U);
    check_stays_within(28, 38);
}

BOOST_FIXTURE_TEST_CASE(a_light_load_gets_room_and_no_probes, stepper) {
    demand = 16;
    CHECK_ITEMS(run(10'000), 20, 56);
    demand = 1;
    CHECK_ITEMS(run(10'000), 56);
}

BOOST_FIXTURE_TEST_CASE(a_queue_that_builds_slowly_is_not_taken_for_slower_calls, stepper) {
    for (demand = 8; demand < 200; ++demand)
        run(200);
    check_stays_within(28, 38);
}

BOOST_FIXTURE_TEST_CASE(a_light_load_keeps_its_room_through_a_brief_rise_in_latency, stepper) {
    demand = 16;
    run(5000);
    call *= 2;
    check_stays_within(17, 56, 300);
    call /= 2;
    BOOST_TEST(run(500).back() == 56U);
}

BOOST_FIXTURE_TEST_CASE(time_outs_take_it_to_the_floor_and_successes_bring_it_back, stepper) {
    run(5000);
    call = 200ms;
    BOOST_TEST(run(100, true).back() == 1U);
    CHECK_ITEMS(run(1000, true), 1);
    call = 20ms;
    BOOST_TEST(run(200).back() >= 20U);
    run(2000);
    check_stays_within(28, 38);
}

BOOST_FIXTURE_TEST_CASE(a_minority_of_time_outs_does_not_lower_it, stepper) {
    for (int i = 0; i < 10'000; ++i)
        step(i % 5 == 0);
    BOOST_TEST(rule.limit() >= 28U);
}

BOOST_FIXTURE_TEST_CASE(it_leaves_either_bound_when_the_backend_changes, stepper) {
    rule = adaptive_rule(4, 16, 20);
    run(5000);
    check_stays_within(14, 16);
    servers = 1;
    run(1000);
    check_stays_within(4, 5);
    servers = 10;
    run(5000);
    check_stays_within(9, 12);
}

BOOST_FIXTURE_TEST_CASE(equal_bounds_fix_it_until_they_are_widened, stepper) {
    rule = adaptive_rule(7, 7, 20);
    CHECK_ITEMS(run(5000), 7);
    CHECK_ITEMS(run(100, true), 7);
    rule.set_bounds(1, 1000);
    run(5000);
    check_stays_within(28, 38);
}

BOOST_AUTO_TEST_CASE(new_bounds_hold_whatever_it_was_doing) {
    for (int samples = 0; samples < 1500; samples += 100) {
        stepper s;
        s.run(samples);
        s.rule.set_bounds(2, 10);
        s.check_stays_within(2, 10);
        BOOST_TEST(s.rule.limit() >= 9U);
    }
}

BOOST_FIXTURE_TEST_CASE(bounds_that_do_not_bind_change_nothing, stepper) {
    run(5000);
    stepper same = *this;
    same.rule.set_bounds(2, no_bound);
    BOOST_CHECK(same.run(5000) == run(5000));
}

BOOST_FIXTURE_TEST_CASE(tasks_that_take_no_time_show_no_knee, stepper) {
    call = 0ns;
    BOOST_TEST(run(10'000).back() == 1000U);
}

BOOST_FIXTURE_TEST_CASE(the_largest_limit_still_learns, stepper) {
    rule = adaptive_rule(1, no_bound, no_bound);
    demand = 64;
    CHECK_ITEMS(run(2000), no_bound);
    BOOST_TEST(run(200, true).back() == 1U);
}

// The benchmark's phases are long enough to absorb the transients. These are not, so each is judged only once the limit
// has had time to settle. They also have fewer servers, and fewer arrivals that would only be refused.
void check_targets(scenario s, std::initializer_list<nanoseconds> times_to_settle) {
    const auto* to_settle = times_to_settle.begin();
    BOOST_REQUIRE(times_to_settle.size() == s.phases.size());
    for (phase p : std::exchange(s.phases, {})) {
        p.arrivals = std::min(p.arrivals, 1.3 * capacity(p.servers, p.call));
        s.phases.push_back({*to_settle++, p.servers, p.call, p.arrivals});
        s.phases.push_back(p);
    }
    const std::vector<phase_result> results = player(s, 1, {.limit = sluice::adaptive()}).play();
    for (std::size_t i = 1; i < results.size(); i += 2) {
        BOOST_TEST_CONTEXT(s.name << ", phase " << i / 2) {
            BOOST_TEST(results[i].goodput >= s.least_goodput);
            BOOST_TEST(results[i].latency <= s.most_latency);
        }
    }
}

BOOST_AUTO_TEST_CASE(a_limiter_finds_the_knee_from_cold) {
    check_targets(from_cold(2s, 32, 2), {1s});
    check_targets(from_cold(6s, 4, 2), {3s});
}

BOOST_AUTO_TEST_CASE(a_limiter_follows_a_backend_that_changes) {
    scenario fall = servers_fall(2s, 16);
    fall.phases[1].length = 8s;
    check_targets(fall, {2s, 3s, 10s});
    scenario slow = calls_slow_down(3s, 12);
    slow.phases[1].length = 15s;
    check_targets(slow, {2s, 3s});
}

BOOST_AUTO_TEST_CASE(a_limiter_is_not_misled_by_times_that_vary) {
    check_targets(exponential_times(5s, 32), {3s});
    scenario bimodal = bimodal_times(3s, 32);
    bimodal.least_goodput = 0.8; // there is time for the climb, but not for a probe
    bimodal.most_latency = 1.25;
    check_targets(bimodal, {4s});
}

BOOST_AUTO_TEST_CASE(a_limiter_keeps_a_backend_from_thrashing) {
    check_targets(throughput_falls(3s, 24), {2s});
}

BOOST_AUTO_TEST_CASE(a_limiter_needs_no_deadline_but_a_time_out) {
    scenario s = only_timeouts_and_a_slowdown(400ms, 8);
    s.phases[1].length = 5s;
    check_targets(s, {400ms, 2s, 200ms});
}

BOOST_AUTO_TEST_CASE(a_limiter_refuses_nothing_at_a_light_load_and_then_takes_a_burst) {
    scenario s = burst(3s, 12);
    s.phases[1].arrivals /= 2;
    const auto results = player(s, 1, {.limit = sluice::adaptive()}).play();
    BOOST_TEST(results[0].refused == 0U);
    BOOST_TEST(results[1].goodput >= s.least_goodput);
    BOOST_TEST(results[1].latency <= s.most_latency);
}

BOOST_AUTO_TEST_CASE(limiters_that_share_a_backend_keep_its_queue_short) {
    scenario four = shared_backend(10s, 16, 4);
    four.most_latency = 1.5;
    check_targets(four, {10s});
    scenario joining = shared_backend(10s, 16, 8);
    joining.stagger = 2s;
    check_targets(joining, {25s});
}

// The calls that a fixed limit abandons would keep the backend busy for good.
BOOST_AUTO_TEST_CASE(a_limiter_serves_while_calls_are_ten_times_as_slow) {
    const phase quick = loaded(3s, 1, 0.8, 3ms);
    const phase slow{3s, 1, 30ms, quick.arrivals};
    const phase onset{4s, 1, slow.call, slow.arrivals};
    const scenario s{.name = "", .phases = {quick, onset, slow, quick}, .timeout = 250ms};

    BOOST_TEST(player(s, 1, {.limit = 64}).play()[2].goodput < 0.1);
    for (std::uint64_t seed = 1; seed <= 4; ++seed) {
        const auto results = player(s, seed, {.limit = sluice::adaptive()}).play();
        BOOST_TEST(results[2].goodput > 0.8);
        BOOST_TEST(results[3].goodput > 0.9);
    }
}

BOOST_AUTO_TEST_CASE(time_outs_of_tasks_that_waited_count_once_successes_have_stopped) {
    sluice::detail::recent_successes successes;
    const sluice::detail::time_point last(1s);
    successes.add(240ms, last);
    BOOST_TEST(!successes.is_longer_than_they_needed(150ms, last + 1s));
    BOOST_TEST(successes.have_dried_up(150ms, last + 1s));
    BOOST_TEST(!successes.have_dried_up(150ms, last + 200ms));
    BOOST_TEST(!successes.have_dried_up(10ms, last + 1s));
}

BOOST_AUTO_TEST_SUITE_END()
