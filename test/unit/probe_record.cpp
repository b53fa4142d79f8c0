// The monitor's decisions about one loop, stepped through without a clock.

#include "support/support.hpp"

#include "loop/probe_record.hpp"

using namespace test;

BOOST_AUTO_TEST_SUITE(probe_record)

struct timeline {
    // Such as "send, 100": what to do, and the millisecond at which to look again.
    std::string look(int now, bool stopped = false) {
        const auto [what, again] = record.look(at(now), stopped);
        const char* const names[] = {"wait", "send", "stall"};
        return names[static_cast<int>(what)] + (", " + std::to_string(again.time_since_epoch() / 1ms));
    }

    static sluice::detail::time_point at(int ms) { return sluice::detail::time_point(ms * 1ms); }

    sluice::detail::probe_record record{100ms, 250ms};
};

BOOST_FIXTURE_TEST_CASE(probes_keep_their_distance_and_measure_their_wait, timeline) {
    BOOST_CHECK_EQUAL(look(0), "send, 100");
    record.probe_ran(at(30));
    BOOST_CHECK_EQUAL(look(50), "wait, 100");
    BOOST_CHECK_EQUAL(look(100), "send, 200");
    record.probe_dropped();
    BOOST_CHECK_EQUAL(look(200), "send, 300");
    BOOST_CHECK_EQUAL(record.lag().samples(), 1U);
    BOOST_CHECK_CLOSE(record.lag().sum().count(), 0.030, 1e-6);
}

BOOST_FIXTURE_TEST_CASE(a_stall_is_reported_on_time_and_once, timeline) {
    BOOST_CHECK_EQUAL(look(0), "send, 100");
    BOOST_CHECK_EQUAL(look(200), "wait, 250");
    BOOST_CHECK_EQUAL(look(250), "stall, 300");
    BOOST_CHECK_EQUAL(look(900), "wait, 1000");
    record.probe_ran(at(950));
    BOOST_CHECK_EQUAL(look(1000), "send, 1100");
    BOOST_CHECK_EQUAL(look(1250), "stall, 1350");
}

BOOST_FIXTURE_TEST_CASE(the_time_that_a_loop_is_stopped_is_neither_lag_nor_a_stall, timeline) {
    BOOST_CHECK_EQUAL(look(0, true), "wait, 100");
    BOOST_CHECK_EQUAL(look(100), "send, 200");
    BOOST_CHECK_EQUAL(look(900, true), "wait, 1000");
    BOOST_CHECK_EQUAL(look(2000), "wait, 2100");
    record.probe_ran(at(2010));
    BOOST_CHECK_EQUAL(look(2100), "send, 2200");
    BOOST_CHECK_EQUAL(look(2200, true), "wait, 2300");
    record.probe_ran(at(2250));
    BOOST_CHECK_EQUAL(record.lag().samples(), 1U);
    BOOST_CHECK_CLOSE(record.lag().sum().count(), 0.010, 1e-6);
}

BOOST_AUTO_TEST_CASE(a_block_counts_for_each_probe_that_it_displaced) {
    for (const std::chrono::nanoseconds every : {1ns, 7ns, 1000ns, 4096ns, 100'000ns}) {
        sluice::detail::probe_record blocked(every, 1h);
        blocked.look(timeline::at(0), false);
        blocked.probe_ran(sluice::detail::time_point(100us));
        sluice::detail::histogram_recorder one_by_one;
        for (std::chrono::nanoseconds lag = 100us; lag > 0s; lag -= every)
            one_by_one.record(lag);
        sluice::histogram expected;
        one_by_one.add_to(expected);
        for (std::chrono::nanoseconds limit = 1ns; limit < 1ms; limit += limit / 10 + 1ns)
            BOOST_TEST_REQUIRE(blocked.lag().samples_up_to(limit) == expected.samples_up_to(limit));
        BOOST_CHECK_CLOSE(blocked.lag().sum().count(), expected.sum().count(), 0.01);
    }
}

BOOST_AUTO_TEST_CASE(a_sum_does_not_depend_on_the_order_of_its_parts) {
    std::array<sluice::detail::histogram_recorder, 3> parts;
    parts[0].record(1ns);
    parts[1].record(1ns);
    parts[2].record(std::chrono::nanoseconds(std::int64_t{1} << 53));
    sluice::histogram forwards, backwards;
    for (std::size_t i = 0; i < parts.size(); ++i) {
        parts.at(i).add_to(forwards);
        parts.at(parts.size() - 1 - i).add_to(backwards);
    }
    BOOST_TEST(forwards.sum().count() == backwards.sum().count());
}

BOOST_AUTO_TEST_SUITE_END()
