// Parts of the compiled library that are best stepped through on their own.

#include "support/support.hpp"

#include "metrics/histogram_recorder.hpp"
#include "service/pool_rules.hpp"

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
        BOOST_REQUIRE(reported >= exact && reported - exact <= exact / 8);
    }
    for (std::int64_t edge = 1; edge < INT64_MAX / 2; edge *= 2) {
        const auto below = std::upper_bound(samples.begin(), samples.end(), edge) - samples.begin();
        BOOST_REQUIRE(std::cmp_equal(h.samples_up_to(std::chrono::nanoseconds(edge)), below));
    }
    BOOST_CHECK(h.samples() == 1000 && h.samples_up_to(std::chrono::hours::max()) == 1000);
    CHECK_INVALID(h.percentile(101), "percent");
}

BOOST_AUTO_TEST_SUITE_END()
