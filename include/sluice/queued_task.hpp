#pragma once

/// \file
/// What a custom queue stores.

#include <sluice/detail/config.hpp>

#include <cstdint>
#include <string_view>

namespace sluice {

namespace detail {

struct queued_facts {
    std::uint64_t sequence = 0;
    int priority = 0;
    std::string_view label;
};

} // namespace detail

/// A handle to a task in a custom_queue, as cheap to copy as a pointer. It is valid while the queue holds it.
class queued_task {
public:
    /// Rises with each task offered to this queue.
    std::uint64_t sequence() const noexcept { return facts_->sequence; }

    /// Its task_options::priority.
    int priority() const noexcept { return facts_->priority; }

    /// Its task_options::label.
    std::string_view label() const noexcept { return facts_->label; }

    /// Whether both are the same task.
    friend bool operator==(queued_task, queued_task) noexcept = default;

private:
    friend detail::task_order;
    explicit queued_task(detail::queued_facts& facts) noexcept : facts_(&facts) {}

    detail::queued_facts* facts_;
};

} // namespace sluice
