#include "queue/fifo_queue.hpp"
#include "queue/priority_order.hpp"

#include <array>

namespace sluice {
namespace detail {
namespace {

// Most programs use a few priorities. The first eight that are seen get a FIFO each, for good, and any others share a
// tree. The bound and the closing are kept here, under a lock that only producers take.
class priority_queue final : public task_queue {
public:
    priority_queue(consumer_signal& consumers, job_host& host, std::size_t capacity,
                   std::unique_ptr<priority_order> order)
        : consumers_(consumers), host_(host), order_(*order),
          others_(make_ordered_queue(consumers, host, SIZE_MAX, std::move(order))), capacity_(capacity) {
        others_->set_open(true);
    }

    result push(task& t, push_mode mode) override {
        const std::lock_guard lock(push_lock_);
        if (!open_ && mode == push_mode::if_open)
            return result::closed;
        if (pushed_ - released_seen_ >= capacity_) {
            if (mode == push_mode::always)
                for_each_part([](task_queue& part) { part.oldest(); }); // takes the consumers' lock
            released_seen_ = released();
            if (pushed_ - released_seen_ >= capacity_)
                return result::full;
        }
        const int priority = priority_of(closure_of(t));
        task_queue* part = &part_for(priority);
        const bool adds_level = part == others_.get() && levels() < levels_.size();
        if (adds_level)
            part = &add_level(priority);
        else if (part == others_.get() && !has_others_.load())
            has_others_.store(true);
        const result pushed = part->push(t, push_mode::if_open);
        pushed_ += pushed == result::queued;
        if (adds_level) // a consumer's last look before it slept may not have known of this level
            consumers_.notify();
        return pushed;
    }

    // A consumer looks twice at the levels above the one that it chooses. So it sees a task of higher priority that was
    // pushed before the one that it found.
    bool pop(closure& out, bool linger) noexcept override {
        task_queue* best = nullptr;
        int priority = 0;
        for (bool has_improved = true; std::exchange(has_improved, false);) {
            for (std::size_t i = 0, n = levels(); i < n; ++i) {
                if ((!best || levels_[i].priority > priority) &&
                    levels_[i].tasks->may_have_more(std::exchange(linger, false))) {
                    best = levels_[i].tasks.get();
                    priority = levels_[i].priority;
                    has_improved = true;
                }
            }
            if (has_others_.load() && others_->size() != 0 && (!best || order_.highest() > priority)) {
                best = others_.get();
                priority = order_.highest();
                has_improved = true;
            }
        }
        return best && best->pop(out, false);
    }

    bool evict(closure& out) noexcept override {
        task_queue* worst = others_->size() != 0 ? others_.get() : nullptr;
        int priority = order_.lowest();
        for (std::size_t i = 0, n = levels(); i < n; ++i) {
            if (levels_[i].tasks->size() != 0 && (!worst || levels_[i].priority < priority)) {
                worst = levels_[i].tasks.get();
                priority = levels_[i].priority;
            }
        }
        return worst && worst->evict(out);
    }

    void withdraw(job& j) noexcept override { part_for(j.settings.priority).withdraw(j); }

    void set_open(bool open) noexcept override {
        const std::lock_guard lock(push_lock_);
        open_ = open;
    }

    void set_capacity(std::size_t capacity) noexcept override {
        const std::lock_guard lock(push_lock_);
        capacity_ = capacity;
    }

    bool empty() noexcept override {
        bool is_empty = true;
        for_each_part([&](task_queue& part) { is_empty = is_empty && part.empty(); });
        return is_empty;
    }

    std::uint64_t released() const noexcept override {
        std::uint64_t total = 0;
        for_each_part([&](const task_queue& part) { total += part.released(); });
        return total;
    }

    std::uint64_t accepted() const noexcept override {
        std::uint64_t total = 0;
        for_each_part([&](const task_queue& part) { total += part.accepted(); });
        return total;
    }

    time_point oldest() noexcept override {
        time_point first = never;
        for_each_part([&](task_queue& part) { first = std::min(first, part.oldest()); });
        return first;
    }

private:
    struct level {
        int priority = 0;
        std::unique_ptr<fifo_queue> tasks;
    };

    std::size_t levels() const noexcept { return level_count_.load(); }

    template <class Visit>
    void for_each_part(Visit visit) const noexcept {
        for (std::size_t i = 0, n = levels(); i < n; ++i)
            visit(*levels_[i].tasks);
        visit(*others_);
    }

    task_queue& part_for(int priority) const noexcept {
        for (std::size_t i = 0, n = levels(); i < n; ++i) {
            if (levels_[i].priority == priority)
                return *levels_[i].tasks;
        }
        return *others_;
    }

    task_queue& add_level(int priority) {
        level& added = levels_[levels()] = {priority, std::make_unique<fifo_queue>(consumers_, &host_)};
        added.tasks->set_open(true);
        level_count_.store(levels() + 1);
        return *added.tasks;
    }

    consumer_signal& consumers_;
    job_host& host_;
    const priority_order& order_; // that of `others_`
    const std::unique_ptr<task_queue> others_;
    std::array<level, 8> levels_; // each is written once, before `level_count_` covers it
    std::atomic<std::size_t> level_count_{0};
    std::atomic<bool> has_others_{false}; // `others_` has ever been used

    alignas(2 * cache_line) spin_lock push_lock_; // guards the rest
    std::size_t capacity_;
    std::uint64_t pushed_ = 0;
    std::uint64_t released_seen_ = 0;
    bool open_ = false;
};

} // namespace

std::unique_ptr<task_queue> make_priority_queue(consumer_signal& consumers, job_host& host, std::size_t capacity) {
    return std::make_unique<priority_queue>(consumers, host, capacity, std::make_unique<priority_order>());
}

} // namespace detail

queue queue::priority(count capacity) {
    return queue(
        settings{.type = settings::kind::priority, .capacity = capacity, .uses_priority = true, .make_order = [] {
                     return std::make_unique<detail::priority_order>();
                 }});
}

} // namespace sluice
