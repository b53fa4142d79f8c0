#include <sluice/available_cpus.hpp>

#include "platform/cpus.hpp"

#include <algorithm>
#include <thread>

std::size_t sluice::available_cpus() {
    namespace platform = detail::platform;
    const std::size_t allowed = platform::allowed_cpus();
    const std::size_t cpus = allowed > 0 ? allowed : std::thread::hardware_concurrency();
    return std::max<std::size_t>(1, std::min(cpus, platform::cpu_quota().value_or(cpus)));
}
