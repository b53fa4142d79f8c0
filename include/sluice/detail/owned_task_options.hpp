#pragma once

#include <sluice/task_options.hpp>

#include <string>

namespace sluice::detail {

// task_options with their own copy of the text. A lazy token starts its operation after the caller's may have gone.
class owned_task_options {
public:
    explicit owned_task_options(const task_options& settings)
        : settings_(settings), label_(settings.label), key_(settings.key.value_or("")) {}

    task_options view() const noexcept {
        task_options result = settings_;
        result.label = label_;
        if (result.key)
            result.key = key_;
        return result;
    }

private:
    task_options settings_;
    std::string label_;
    std::string key_;
};

} // namespace sluice::detail
