// The small value types, and the plumbing under them.

#include "support/support.hpp"

#include "core/cgroup.hpp"
#include "service/pool_rules.hpp"

#include <sluice/available_cpus.hpp>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <set>

#include <sched.h>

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

BOOST_AUTO_TEST_CASE(counts_take_any_integer_and_do_not_wrap) {
    BOOST_CHECK_EQUAL(sluice::count(std::uint8_t{200}).value(), 200U);
    BOOST_CHECK_EQUAL(sluice::count(SIZE_MAX).value(), SIZE_MAX);
    CHECK_INVALID(sluice::count(short{-1}).value("width"), "width must not be negative");
}

BOOST_AUTO_TEST_CASE(every_errc_has_its_own_message_and_class) {
    std::set<std::string> messages;
    for (int value = 1; value <= static_cast<int>(errc::would_deadlock); ++value) {
        const error_code code = static_cast<errc>(value);
        BOOST_CHECK(code.failed() && messages.insert(code.message()).second);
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
    BOOST_CHECK(p.runs() == 1 && p.released() && !moved);
    CHECK_INVALID(moved(), "empty");
    moved = sluice::task(p.task());
    moved = sluice::task(explode);
    BOOST_CHECK(p.runs() == 1 && p.released());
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

BOOST_AUTO_TEST_CASE(available_cpus_honours_affinity) {
    std::size_t pinned = 0;
    std::thread([&] {
        cpu_set_t one{};
        CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
        sched_setaffinity(0, sizeof one, &one);
        pinned = sluice::available_cpus();
    }).join();
    BOOST_CHECK_EQUAL(pinned, 1U);
}

BOOST_AUTO_TEST_CASE(the_tightest_cgroup_quota_counts) {
    const auto root = std::filesystem::temp_directory_path() / ("sluice-cgroup-" + std::to_string(getpid()));
    const auto write = [&](const char* file, const char* text) {
        std::filesystem::create_directories((root / file).parent_path());
        std::ofstream(root / file) << text;
    };
    const auto limit = [&](const char* membership) {
        write("self", membership);
        return sluice::detail::cgroup_cpu_limit(root / "self", root).value_or(0);
    };
    write("a/b/cpu.max", "max 100000\n");
    BOOST_CHECK_EQUAL(limit("0::/a/b\n"), 0U);
    write("a/cpu.max", "250000 100000\n");
    BOOST_CHECK_EQUAL(limit("0::/a/b\n"), 3U);
    write("cpu/cpu.cfs_quota_us", "50000\n");
    write("cpu/cpu.cfs_period_us", "100000\n");
    BOOST_CHECK_EQUAL(limit("3:cpuset:/\n2:cpu,cpuacct:/docker/unseen\n"), 1U);
    BOOST_CHECK_EQUAL(limit("3:cpuset:/\n"), 0U);
    write("cpu/cpu.cfs_quota_us", "-1\n");
    BOOST_CHECK_EQUAL(limit("2:cpu:/\n"), 0U);
    std::filesystem::remove_all(root);
}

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

BOOST_AUTO_TEST_SUITE_END()
