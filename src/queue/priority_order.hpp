#pragma once

#include <sluice/detail/recycler.hpp>
#include <sluice/queue.hpp>

#include <atomic>
#include <set>

namespace sluice::detail {

// Highest priority first, and ties in the order of arrival. Whoever uses it keeps the capacity.
class priority_order final : public task_order {
public:
    // Any thread may read these two, which mean nothing while it is empty.
    int highest() const noexcept { return highest_.load(); }
    int lowest() const noexcept { return lowest_.load(); }

    bool try_push(queued_facts& t) override {
        tasks_.insert(&t);
        note_range();
        return true;
    }

    queued_facts& pop() noexcept override {
        queued_facts& first = *tasks_.extract(tasks_.begin()).value();
        note_range();
        return first;
    }

    void erase(queued_facts& t) noexcept override {
        tasks_.erase(&t);
        note_range();
    }

    queued_facts* victim() noexcept override { return *tasks_.lower_bound(lowest()); }

private:
    struct runs_before {
        using is_transparent = void;

        bool operator()(const queued_facts* a, const queued_facts* b) const noexcept {
            return a->priority != b->priority ? a->priority > b->priority : a->sequence < b->sequence;
        }
        bool operator()(const queued_facts* a, int priority) const noexcept { return a->priority > priority; }
    };

    void note_range() noexcept {
        if (!tasks_.empty()) {
            highest_.store((*tasks_.begin())->priority, std::memory_order_release);
            lowest_.store((*tasks_.rbegin())->priority, std::memory_order_release);
        }
    }

    std::set<queued_facts*, runs_before, block_allocator<queued_facts*>> tasks_;
    std::atomic<int> highest_{0};
    std::atomic<int> lowest_{0};
};

} // namespace sluice::detail
