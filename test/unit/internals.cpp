// Parts of the compiled library that are best stepped through on their own.

#include "support/support.hpp"

#include "admission/lifecycle.hpp"
#include "admission/shed_rule.hpp"
#include "metrics/histogram_recorder.hpp"
#include "service/pool_rules.hpp"
#include "workers/pacing.hpp"

#include <sluice/detail/sync.hpp>

#include <random>

using namespace test;

BOOST_AUTO_TEST_SUITE(internals)

BOOST_AUTO_TEST_CASE(the_last_worker_stays_for_pending_io) {
    using namespace sluice::detail;
    pool_rules rules({.core_threads = 0, .max_threads = 2, .keep_alive = 5s});
    const time_point idle(100s);
    rules.workers = 2;
    BOOST_CHECK(rules.leaves_at(idle, true) == idle + 5s);
    rules.workers = 1;
    BOOST_CHECK(rules.leaves_at(idle, true) == never);
    BOOST_CHECK(rules.leaves_at(idle, false) == idle + 5s);
    rules.state = run_state::shutdown;
    BOOST_CHECK(rules.leaves_at(idle, true) == never);
    BOOST_CHECK(rules.leaves_at(idle, false) == idle);
}

// A worker that never gave up would hang this test, and would keep a CPU busy for as long as its pool was idle.
BOOST_AUTO_TEST_CASE(an_idle_worker_gives_up_spinning_even_on_one_cpu) {
    for (const bool has_cpu_to_spare : {true, false}) {
        sluice::detail::spin_policy spin;
        spin.found_after_sleeping(1us, has_cpu_to_spare);
        spin.begin(true);
        await([&] { return !spin.pause(has_cpu_to_spare); });
        BOOST_TEST(!spin.pause(has_cpu_to_spare));
    }
}

BOOST_AUTO_TEST_CASE(a_percentile_is_at_most_an_eighth_too_high) {
    std::mt19937_64 random(1);
    std::vector<std::int64_t> samples = {INT64_MAX};
    for (int i = 1; i < 1000; ++i)
        samples.push_back(static_cast<std::int64_t>(random() >> (2 + random() % 60)) + 1);
    sluice::detail::histogram_recorder recorder;
    for (const std::int64_t n : samples)
        recorder.record(std::chrono::nanoseconds(n));
    sluice::histogram h;
    BOOST_CHECK(h.percentile(50) == 0s);
    recorder.add_to(h);
    std::sort(samples.begin(), samples.end());
    for (std::size_t percent = 1; percent <= 100; ++percent) {
        const std::int64_t exact = samples[10 * percent - 1];
        const std::int64_t reported = h.percentile(static_cast<double>(percent)).count();
        BOOST_TEST_REQUIRE(reported >= exact);
        BOOST_TEST_REQUIRE(reported - exact <= exact / 8);
    }
    for (std::int64_t edge = 1; edge < INT64_MAX / 2; edge *= 2) {
        const auto below = std::upper_bound(samples.begin(), samples.end(), edge) - samples.begin();
        BOOST_REQUIRE(std::cmp_equal(h.samples_up_to(std::chrono::nanoseconds(edge)), below));
    }
    BOOST_TEST(h.samples() == 1000);
    BOOST_TEST(h.samples_up_to(std::chrono::hours::max()) == 1000);
    CHECK_INVALID(h.percentile(101), "percent");
}

using sluice::detail::lifecycle;
using sluice::detail::run_state;

// Where a lifecycle comes to rest after `request`, with `left` remaining.
int resting_state(run_state request, lifecycle::remaining left) {
    lifecycle l;
    l.request(request);
    while (l.step(left)) {
    }
    return static_cast<int>(l.state());
}

BOOST_AUTO_TEST_CASE(each_way_to_end_waits_for_its_own_things) {
    constexpr run_state shut = run_state::shutdown, finishing = run_state::finishing, stop = run_state::stop,
                        tidying = run_state::tidying;
    const struct {
        lifecycle::remaining left;
        run_state after_shutdown, after_destructor, after_shutdown_now;
    } table[] = {{{false, false, false}, tidying, tidying, tidying}, {{false, false, true}, shut, stop, stop},
                 {{false, true, false}, shut, tidying, tidying},     {{false, true, true}, shut, stop, stop},
                 {{true, false, false}, shut, finishing, stop},      {{true, false, true}, shut, finishing, stop},
                 {{true, true, false}, shut, finishing, stop},       {{true, true, true}, shut, finishing, stop}};
    for (const auto& row : table) {
        BOOST_TEST_INFO_SCOPE("row " << &row - table);
        BOOST_TEST(!lifecycle().step(row.left));
        BOOST_TEST(resting_state(shut, row.left) == static_cast<int>(row.after_shutdown));
        BOOST_TEST(resting_state(finishing, row.left) == static_cast<int>(row.after_destructor));
        BOOST_TEST(resting_state(stop, row.left) == static_cast<int>(row.after_shutdown_now));
    }
}

BOOST_AUTO_TEST_CASE(a_lifecycle_only_moves_on_and_tidies_once_when_nobody_holds_it) {
    lifecycle l;
    BOOST_TEST(l.request(run_state::shutdown));
    BOOST_TEST(!l.request(run_state::shutdown));
    l.hold();
    l.hold();
    BOOST_TEST(l.request(run_state::stop));
    BOOST_TEST(!l.request(run_state::finishing));
    l.let_go();
    BOOST_TEST(!l.step({}));
    l.let_go();
    BOOST_TEST(l.step({}));
    BOOST_TEST(!l.step({}));
    l.finish_tidying();
    BOOST_TEST(!l.request(run_state::stop));
    BOOST_CHECK(l.state() == run_state::terminated);
}

sluice::detail::time_point at(std::chrono::nanoseconds t) {
    return sluice::detail::time_point(t);
}

BOOST_AUTO_TEST_CASE(shedding_begins_after_an_interval_above_the_target_and_ends_after_one_without_a_drop) {
    sluice::detail::shed_rule rule({5ms, 100ms});
    BOOST_TEST(!rule.drops(sluice::detail::never, at(0ms)));
    BOOST_TEST(rule.next_drop(at(0ms)) == at(105ms));
    BOOST_TEST(!rule.drops(at(0ms), at(60ms)));
    BOOST_TEST(!rule.drops(at(50ms), at(104ms))); // another task, which was late before the first one left
    BOOST_TEST(rule.drops(at(50ms), at(105ms)));
    BOOST_TEST(rule.cutoff(at(105ms)) == at(100ms));
    BOOST_TEST(!rule.drops(at(190ms), at(195ms))); // it is no older than the target
    BOOST_TEST(rule.drops(at(190ms), at(204ms)));
    BOOST_TEST(rule.drops(at(290ms), at(303ms)));
    BOOST_TEST(!rule.drops(at(390ms), at(403ms)));
}

BOOST_AUTO_TEST_CASE(bursts_with_a_pause_between_them_do_not_add_up) {
    sluice::detail::shed_rule rule({5ms, 100ms});
    for (auto start = 0ms; start < 1s; start += 100ms)
        BOOST_TEST(!rule.drops(at(start), at(start + 99ms)));
}

BOOST_AUTO_TEST_CASE(next_drop_is_the_first_time_at_which_the_rule_drops) {
    std::mt19937 random(1);
    sluice::detail::shed_rule rule({5ns, 40ns});
    auto oldest = at(0ns), now = oldest;
    for (int i = 0; i < 5000; ++i) {
        auto first = now;
        while (!sluice::detail::shed_rule(rule).drops(oldest, first))
            first += 1ns;
        // A time that has passed with no look at the queue says only that it is worth looking now.
        if (const auto predicted = rule.next_drop(oldest); predicted >= now)
            BOOST_TEST_REQUIRE(predicted == first);
        now += 1ns * static_cast<int>(random() % (i % 50 ? 12 : 90));
        if (rule.drops(oldest, now))
            oldest = rule.cutoff(now);
        oldest = std::min(now, oldest + 1ns * static_cast<int>(random() % 20));
    }
}

BOOST_AUTO_TEST_CASE(a_solo_condition_times_out_at_its_deadline_and_not_before) {
    using clock = std::chrono::steady_clock;
    sluice::detail::solo_condition condition;
    std::mutex mutex;
    std::unique_lock lock(mutex);
    for (const auto deadline : {clock::time_point::min(), clock::time_point(), clock::now() + 2ms}) {
        while (condition.wait_until(lock, deadline) == std::cv_status::no_timeout) {
        }
        BOOST_CHECK(clock::now() >= deadline);
        BOOST_CHECK(lock.owns_lock());
    }
}

// Each side signals after unlocking, as the parking lot does. One lost signal would leave both asleep.
BOOST_AUTO_TEST_CASE(a_solo_condition_loses_no_signal) {
    constexpr int turns = 2000;
    sluice::detail::solo_condition conditions[2];
    std::mutex mutex;
    int turn = 0;
    const auto play = [&](int side, auto wait) {
        for (int mine = side; mine < turns; mine += 2) {
            std::unique_lock lock(mutex);
            while (turn != mine)
                wait(conditions[side], lock);
            ++turn;
            lock.unlock();
            conditions[1 - side].notify_one();
        }
    };
    std::thread other(play, 1, [](auto& condition, auto& lock) { condition.wait(lock); });
    play(0, [](auto& condition, auto& lock) {
        BOOST_CHECK(condition.wait_until(lock, sluice::detail::never) == std::cv_status::no_timeout);
    });
    other.join();
    BOOST_TEST(turn == turns);
}

BOOST_AUTO_TEST_SUITE_END()
