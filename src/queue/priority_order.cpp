#include "core/block_allocator.hpp"

#include <sluice/queue.hpp>

#include <set>

namespace sluice {
namespace {

// The built-in custom_queue. Whoever uses it keeps the capacity.
class priority_order {
public:
    bool try_push(queued_task t) { return tasks_.insert(t).second; }
    queued_task pop() { return tasks_.extract(tasks_.begin()).value(); }
    void erase(queued_task t) { tasks_.erase(t); }
    queued_task victim() const { return *tasks_.lower_bound(tasks_.rbegin()->priority()); }

private:
    struct runs_before {
        using is_transparent = void;

        bool operator()(queued_task a, queued_task b) const noexcept {
            return a.priority() != b.priority() ? a.priority() > b.priority() : a.sequence() < b.sequence();
        }
        bool operator()(queued_task a, int priority) const noexcept { return a.priority() > priority; }
    };

    std::set<queued_task, runs_before, detail::block_allocator<queued_task>> tasks_;
};

} // namespace

queue queue::priority(count capacity) {
    return queue(
        settings{.type = settings::kind::priority, .capacity = capacity, .uses_priority = true, .make_order = [] {
                     return std::make_unique<detail::task_order_for<priority_order>>(priority_order());
                 }});
}

} // namespace sluice
