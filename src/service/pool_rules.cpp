#include "service/pool_rules.hpp"

#include <sluice/available_cpus.hpp>

namespace sluice::detail {

void pool_sizes::check(const char* changed) const {
    if (max == 0)
        throw_invalid_argument("max_threads", "must be at least 1");
    if (core > max)
        throw_invalid_argument(changed, "is out of range: core_threads (" + std::to_string(core) +
                                            ") must not exceed max_threads (" + std::to_string(max) + ")");
    if (keep_alive.count() < 0)
        throw_invalid_argument("keep_alive", "must not be negative");
    if (keep_alive.count() == 0 && core_timeout)
        throw_invalid_argument("keep_alive", "must be above zero while allow_core_timeout is set");
}

pool_rules::pool_rules(const options& settings)
    : threads_first(settings.growth == growth::threads_first),
      handoff(settings_of(settings.queue).type == queue_settings::kind::handoff) {
    const std::size_t max = settings.max_threads ? settings.max_threads->value("max_threads") : SIZE_MAX;
    sizes.core = settings.core_threads ? settings.core_threads->value("core_threads") : std::min(available_cpus(), max);
    sizes.max = settings.max_threads ? max : io_workers();
    sizes.keep_alive = settings.keep_alive;
    sizes.core_timeout = settings.allow_core_timeout;
    sizes.check("max_threads");
}

} // namespace sluice::detail
