#include "compose/descriptors.hpp"

#include <climits>

#include <algorithm>
#include <vector>

#include <poll.h>
#include <sys/resource.h>

namespace sluice::detail {

// The lowest free number is given out first, so the highest are the ones to look at. poll() says which are not open.
std::size_t spare_descriptors() {
    constexpr rlim_t most_counted = 16'384;
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    int number = static_cast<int>(std::min<rlim_t>(limit.rlim_cur, INT_MAX));
    std::vector<pollfd> highest(static_cast<std::size_t>(std::min(limit.rlim_cur, most_counted)));
    for (pollfd& each : highest)
        each.fd = --number;
    ::poll(highest.data(), highest.size(), 0);
    return static_cast<std::size_t>(std::ranges::count(highest, short{POLLNVAL}, &pollfd::revents));
}

} // namespace sluice::detail
