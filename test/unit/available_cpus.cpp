#include "support/support.hpp"

#include "platform/cpus.hpp"

#include <sluice/available_cpus.hpp>

#include <filesystem>
#include <fstream>

using namespace test;

BOOST_AUTO_TEST_SUITE(available_cpus)

#ifdef SLUICE_WINDOWS
BOOST_AUTO_TEST_CASE(it_honours_the_affinity_of_the_process) {
    DWORD_PTR usual = 0;
    DWORD_PTR all = 0;
    GetProcessAffinityMask(GetCurrentProcess(), &usual, &all);
    BOOST_CHECK_EQUAL(sluice::available_cpus(), own_cpus().size());
    SetProcessAffinityMask(GetCurrentProcess(), DWORD_PTR{1} << own_cpus().back());
    BOOST_CHECK_EQUAL(sluice::available_cpus(), 1U);
    SetProcessAffinityMask(GetCurrentProcess(), usual);
}
#else
BOOST_AUTO_TEST_CASE(it_is_at_least_one_and_at_most_the_machine) {
    BOOST_CHECK_GE(sluice::available_cpus(), 1U);
    BOOST_CHECK_LE(sluice::available_cpus(), std::thread::hardware_concurrency());
}
#endif

#ifdef SLUICE_LINUX // cgroups, and these calls for affinity, are Linux's
BOOST_AUTO_TEST_CASE(it_honours_the_affinity_of_the_thread) {
    std::size_t pinned = 0;
    std::thread([&] {
        cpu_set_t one{};
        CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
        sched_setaffinity(0, sizeof one, &one);
        pinned = sluice::available_cpus();
    }).join();
    BOOST_CHECK_EQUAL(pinned, 1U);
}

// A folder that stands for /proc/self, and holds the mounts too.
struct fake_process {
    ~fake_process() { std::filesystem::remove_all(folder); }

    void write(const std::string& file, const std::string& text) const {
        std::filesystem::create_directories((folder / file).parent_path());
        std::ofstream(folder / file) << text << '\n';
    }

    void write_v1_quota(const std::string& group, const std::string& quota) const {
        write(group + "/cpu.cfs_quota_us", quota);
        write(group + "/cpu.cfs_period_us", "100000");
    }

    void mount(const std::string& root, const std::string& point, const std::string& tags_and_type) {
        mountinfo += "\n35 24 0:30 " + root + ' ' + (folder / point).string() + " rw,relatime " + tags_and_type;
        write("mountinfo", mountinfo);
    }

    // 0 stands for no limit.
    std::size_t limit(const std::string& membership) const {
        write("cgroup", membership);
        return sluice::detail::platform::cgroup_cpu_limit(folder).value_or(0);
    }

    std::filesystem::path folder = std::filesystem::temp_directory_path() / ("sluice-cgroup-" + process_id());
    std::string mountinfo = "24 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw";
};

BOOST_FIXTURE_TEST_CASE(the_tightest_quota_of_the_group_and_its_ancestors_counts, fake_process) {
    BOOST_CHECK_EQUAL(limit("0::/a/b"), 0U);
    mount("/", "unified", "shared:9 master:2 - cgroup2 cgroup2 rw,nsdelegate");
    write("unified/a/b/cpu.max", "max 100000");
    BOOST_CHECK_EQUAL(limit("0::/a/b"), 0U);
    write("unified/a/cpu.max", "250000 100000");
    BOOST_CHECK_EQUAL(limit("0::/a/b"), 3U);
    write("unified/a/b/cpu.max", "50000 100000");
    BOOST_CHECK_EQUAL(limit("0::/a/b"), 1U);
    BOOST_CHECK_EQUAL(limit("0::/"), 0U);
}

BOOST_FIXTURE_TEST_CASE(version_1_is_found_wherever_it_is_mounted, fake_process) {
    mount("/", "cpuset", "- cgroup cgroup rw,cpuset");
    mount("/", "my\\040cpu,cpuacct", "- cgroup  rw,cpu,cpuacct");
    write_v1_quota("cpuset", "100000");
    write_v1_quota("my cpu,cpuacct", "-1");
    write_v1_quota("my cpu,cpuacct/a", "200000");
    BOOST_CHECK_EQUAL(limit("3:cpuset:/\n2:cpu,cpuacct:/a\n0::/"), 2U);
    BOOST_CHECK_EQUAL(limit("3:cpuset:/a\n2:cpu,cpuacct:/\n0::/a"), 0U);
}

BOOST_FIXTURE_TEST_CASE(a_container_sees_its_own_group_at_the_mount_point, fake_process) {
    mount("/docker/abc", "cpu", "- cgroup cgroup rw,cpu");
    write_v1_quota("cpu", "400000");
    write_v1_quota("cpu/child", "200000");
    BOOST_CHECK_EQUAL(limit("2:cpu:/docker/abc"), 4U);
    BOOST_CHECK_EQUAL(limit("2:cpu:/docker/abc/child"), 2U);
    BOOST_CHECK_EQUAL(limit("2:cpu:/docker/abcd"), 0U);
}

BOOST_FIXTURE_TEST_CASE(a_group_outside_the_namespace_is_not_under_its_quota, fake_process) {
    mount("/", "unified", "- cgroup2 cgroup2 rw");
    write("unified/cpu.max", "100000 100000");
    BOOST_CHECK_EQUAL(limit("0::/"), 1U);
    BOOST_CHECK_EQUAL(limit("0::/../other"), 0U);
}

BOOST_FIXTURE_TEST_CASE(the_global_locale_does_not_matter, fake_process) {
    struct french_numbers : std::numpunct<char> {
        char do_thousands_sep() const override { return ' '; }
        std::string do_grouping() const override { return "\3"; }
    };
    mount("/", "unified", "- cgroup2 cgroup2 rw");
    write("unified/cpu.max", "200000 100000");
    const std::locale before = std::locale::global(std::locale(std::locale::classic(), new french_numbers));
    const std::size_t cpus = limit("0::/");
    std::locale::global(before);
    BOOST_CHECK_EQUAL(cpus, 2U);
}
#endif

BOOST_AUTO_TEST_SUITE_END()
