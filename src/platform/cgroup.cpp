#include "platform/cpus.hpp"

#ifdef SLUICE_LINUX

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

namespace sluice::detail::platform {
namespace {

enum class cgroup_version { v1, v2 };

// A mount of a hierarchy that may have CPU quotas. The group `root` appears as the folder `point`.
struct cgroup_mount {
    cgroup_version version;
    std::filesystem::path root;
    std::filesystem::path point;
};

bool lists_cpu(const std::string& comma_separated) {
    return (',' + comma_separated + ',').find(",cpu,") != std::string::npos;
}

// In a path, mountinfo writes white space and a backslash as a backslash and three octal digits.
std::string unescape_octal(std::string path) {
    for (std::size_t at = 0; at + 3 < path.size(); ++at) {
        unsigned char code = 0;
        if (path[at] == '\\' && std::from_chars(&path[at + 1], &path[at + 4], code, 8).ptr == &path[at + 4])
            path.replace(at, 4, 1, static_cast<char>(code));
    }
    return path;
}

// A line is "ID PARENT DEVICE ROOT POINT OPTIONS [TAG...] - TYPE SOURCE CONTROLLERS", and SOURCE may be empty.
std::vector<cgroup_mount> cgroup_mounts(const std::string& mountinfo) {
    std::vector<cgroup_mount> mounts;
    std::ifstream lines(mountinfo);
    for (std::string line; std::getline(lines, line);) {
        std::istringstream stream(line);
        std::vector<std::string> fields;
        for (std::string field; std::getline(stream, field, ' ');)
            fields.push_back(field);
        if (fields.size() < 10)
            continue;
        const std::string& type = fields[fields.size() - 3];
        if (type == "cgroup2" || (type == "cgroup" && lists_cpu(fields.back())))
            mounts.push_back({type == "cgroup2" ? cgroup_version::v2 : cgroup_version::v1, unescape_octal(fields[3]),
                              unescape_octal(fields[4])});
    }
    return mounts;
}

// In some locales a space separates thousands, so that "200000 100000" would read as one bad number.
std::ifstream open_numbers(const std::filesystem::path& file) {
    std::ifstream stream;
    stream.imbue(std::locale::classic());
    stream.open(file);
    return stream;
}

// No limit is written "max" in version 2 and "-1" in version 1; neither reads as a positive number.
std::optional<std::size_t> quota_in(const std::filesystem::path& folder, cgroup_version version) {
    long long quota = 0;
    long long period = 0;
    if (version == cgroup_version::v2) {
        open_numbers(folder / "cpu.max") >> quota >> period;
    } else {
        open_numbers(folder / "cpu.cfs_quota_us") >> quota;
        open_numbers(folder / "cpu.cfs_period_us") >> period;
    }
    if (quota <= 0 || period <= 0)
        return std::nullopt;
    return static_cast<std::size_t>((quota - 1) / period + 1);
}

// The folders of `group` and its ancestors. There are none if the mount shows another part of the hierarchy.
std::vector<std::filesystem::path> folders_of(const std::filesystem::path& group, const cgroup_mount& mount) {
    auto [in_root, in_group] = std::mismatch(mount.root.begin(), mount.root.end(), group.begin(), group.end());
    if (in_root != mount.root.end() || std::find(in_group, group.end(), "..") != group.end())
        return {};
    std::vector<std::filesystem::path> folders{mount.point};
    for (; in_group != group.end(); ++in_group)
        folders.push_back(folders.back() / *in_group);
    return folders;
}

} // namespace

std::optional<std::size_t> cgroup_cpu_limit(const std::string& process) {
    const std::vector<cgroup_mount> mounts = cgroup_mounts(process + "/mountinfo");
    std::optional<std::size_t> limit;
    std::ifstream lines(process + "/cgroup");
    for (std::string id, controllers, group;
         std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, group);) {
        if (!controllers.empty() && !lists_cpu(controllers))
            continue;
        const cgroup_version version = controllers.empty() ? cgroup_version::v2 : cgroup_version::v1;
        for (const cgroup_mount& mount : mounts) {
            if (mount.version != version)
                continue;
            for (const std::filesystem::path& folder : folders_of(group, mount)) {
                if (const auto here = quota_in(folder, version))
                    limit = std::min(*here, limit.value_or(*here));
            }
        }
    }
    return limit;
}

} // namespace sluice::detail::platform

#endif
