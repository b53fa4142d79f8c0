#include "support/support.hpp"

#include "core/cgroup.hpp"

#include <filesystem>
#include <fstream>

using namespace test;

BOOST_AUTO_TEST_SUITE(available_cpus)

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

BOOST_AUTO_TEST_SUITE_END()
