#include <sluice/detail/recycler.hpp>
#include <sluice/queue.hpp>

#include <set>

namespace sluice {
namespace {

template <class T>
struct block_allocator {
    using value_type = T;

    block_allocator() = default;
    template <class U>
    block_allocator(const block_allocator<U>&) noexcept {}

    T* allocate(std::size_t n) { return static_cast<T*>(detail::allocate_block(n * sizeof(T))); }
    void deallocate(T* p, std::size_t n) noexcept { detail::free_block(p, n * sizeof(T)); }
    bool operator==(const block_allocator&) const = default;
};

// The built-in custom_queue.
class priority_order {
public:
    explicit priority_order(std::size_t capacity) noexcept : capacity_(capacity) {}

    bool try_push(queued_task t) { return tasks_.size() < capacity_ && tasks_.insert(t).second; }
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

    std::size_t capacity_;
    std::set<queued_task, runs_before, block_allocator<queued_task>> tasks_;
};

} // namespace

queue queue::priority(count capacity) {
    return queue(settings{
        .type = settings::kind::ordered, .capacity = capacity, .uses_priority = true, .make_order = [capacity] {
            return std::make_unique<detail::task_order_for<priority_order>>(priority_order(capacity.value()));
        }});
}

} // namespace sluice
