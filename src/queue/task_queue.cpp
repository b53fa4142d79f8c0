#include "queue/fifo_queue.hpp"

namespace sluice::detail {

std::size_t checked_capacity(count value) {
    const std::size_t capacity = value.value("the capacity of queue");
    if (capacity == 0)
        throw_invalid_argument("the capacity of queue", "must be at least 1; queue::handoff() is the one with none");
    return capacity;
}

std::unique_ptr<task_queue> make_queue(const queue_settings& settings, consumer_signal& consumers, job_host& host) {
    const std::size_t capacity = checked_capacity(settings.capacity);
    if (settings.type == queue_settings::kind::lockfree)
        return make_lockfree_queue(consumers, host, capacity);
    if (settings.type == queue_settings::kind::priority)
        return make_priority_queue(consumers, host, capacity);
    if (settings.make_order)
        return make_ordered_queue(consumers, host, capacity, settings.make_order());
    return std::make_unique<fifo_queue>(consumers, &host, capacity);
}

} // namespace sluice::detail
