#pragma once

#include <sluice/monitoring.hpp>
#include <sluice/statistics.hpp>

#include <string>
#include <vector>

namespace sluice::detail {

// What a service reports of itself, beyond what admission counts. Any thread may ask.
class service_view {
public:
    // `submitted` is the number of tasks accepted.
    virtual statistics stats() const = 0;
    // Only if it records them.
    virtual task_timings timings() const = 0;
    virtual std::vector<std::string> running_labels() const = 0;
    // Names the service and its load for an error's text, with `state` among them.
    virtual std::string describe(const char* state) const = 0;

protected:
    ~service_view() = default;
};

} // namespace sluice::detail
