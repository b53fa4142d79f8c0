// The small value types, and the plumbing under them.

#include "support/support.hpp"

#include <cmath>
#include <set>

using namespace test;

BOOST_AUTO_TEST_SUITE(values)

BOOST_AUTO_TEST_CASE(durations_round_up_and_saturate) {
    using sluice::duration;
    using std::chrono::hours;
    BOOST_CHECK(duration(hours::max()) == duration::never());
    BOOST_CHECK(duration(hours::min()) == std::chrono::nanoseconds::min());
    BOOST_CHECK(duration(std::chrono::duration<double>(INFINITY)) == duration::never());
    BOOST_CHECK(duration(std::chrono::duration<std::uint64_t, std::nano>(UINT64_MAX)) == duration::never());
    BOOST_CHECK(duration(1.5ms) == 1500us);
    BOOST_CHECK(duration(hours(2'000'000)) == hours(2'000'000));
    BOOST_CHECK(duration(std::chrono::duration<int, std::pico>(1)) == 1ns);
    CHECK_INVALID(static_cast<void>(duration(std::chrono::duration<double>(NAN))), "number");
    static_assert(std::is_trivially_destructible_v<sluice::task_options>);
}

BOOST_AUTO_TEST_CASE(a_distant_deadline_survives_a_move_to_the_system_clock) {
    using namespace sluice::detail;
    const auto room = std::chrono::system_clock::time_point::max() - std::chrono::system_clock::now();
    for (const time_point distant : {never, deadline_after(std::chrono::years(280))}) {
        const auto left = waitable(distant) - clock::now();
        BOOST_TEST(std::chrono::ceil<std::chrono::system_clock::duration>(left) < room); // which may be the coarser
        BOOST_TEST(left > std::chrono::years(50));
    }
}

BOOST_AUTO_TEST_CASE(counts_take_any_integer_and_do_not_wrap) {
    BOOST_CHECK_EQUAL(sluice::count(std::uint8_t{200}).value(), 200U);
    BOOST_CHECK_EQUAL(sluice::count(SIZE_MAX).value(), SIZE_MAX);
    enum { four = 4, minus_one = -1 };
    const std::size_t converted = sluice::count(four);
    BOOST_TEST(converted == 4);
    BOOST_CHECK(sluice::count(std::atomic<int>(2)) == sluice::count(2));
    CHECK_INVALID(sluice::count(minus_one).value(), "negative");
    CHECK_INVALID(sluice::count(short{-1}).value("width"), "width must not be negative");
}

BOOST_AUTO_TEST_CASE(every_errc_has_its_own_message_and_class) {
    std::set<std::string> messages;
    for (int value = 1; value <= static_cast<int>(errc::would_deadlock); ++value) {
        const error_code code = static_cast<errc>(value);
        BOOST_CHECK(code.failed());
        BOOST_CHECK(messages.insert(code.message()).second);
        CHECK_ERRC(sluice::detail::throw_error(static_cast<errc>(value), "x"), code);
    }
    BOOST_CHECK_EQUAL(sluice::error_category().name(), "sluice");
    BOOST_CHECK(!messages.contains(sluice::error_category().message(99)));
}

BOOST_AUTO_TEST_CASE(a_task_runs_once_and_releases_its_captures) {
    const probe p;
    sluice::task t(p.task());
    sluice::task moved = std::move(t);
    moved();
    BOOST_TEST(p.runs() == 1);
    BOOST_CHECK(p.released());
    BOOST_CHECK(!moved);
    CHECK_INVALID(moved(), "empty");
    moved = sluice::task(p.task());
    moved = sluice::task(explode);
    BOOST_TEST(p.runs() == 1);
    BOOST_CHECK(p.released());
    BOOST_CHECK_THROW(moved(), boom);
}

BOOST_AUTO_TEST_CASE(a_task_takes_large_aligned_and_move_only_callables) {
    struct alignas(256) aligned {
        void operator()() const { *ok = reinterpret_cast<std::uintptr_t>(this) % 256 == 0; }
        bool* ok;
    };
    bool ok = false;
    sluice::task(aligned{&ok})();
    BOOST_CHECK(std::exchange(ok, false));
    sluice::task([&ok, load = std::array<char, 4000>{1}] { ok = load[0] == 1; })();
    BOOST_CHECK(std::exchange(ok, false));
    sluice::task(
        [&ok, p = std::make_unique<int>(7)](const std::stop_token& s) { ok = *p == 7 && !s.stop_possible(); })();
    BOOST_CHECK(ok);
}

BOOST_AUTO_TEST_SUITE_END()
