#include "queue/arrival_list.hpp"
#include "queue/task_queue.hpp"

namespace sluice::detail {
namespace {

// Holds the tasks in order of arrival, and asks a task_order which leaves next.
class ordered_queue final : public task_queue {
public:
    ordered_queue(consumer_signal& consumers, job_host& host, std::size_t capacity,
                  std::unique_ptr<task_order> order) noexcept
        : consumers_(consumers), host_(host), order_(std::move(order)), capacity_(capacity) {}

    result push(task& t, push_mode mode) override {
        auto node = std::make_unique<task_node>(t);
        std::unique_lock lock(mutex_);
        if (!open_ && mode == push_mode::if_open)
            return result::closed;
        node->sequence = accepted_.get();
        if (const result r = enter_queue(*node, t, host_, size() < capacity_, order_.get()); r != result::queued)
            return r;
        arrivals_.add(std::move(node), t);
        accepted_.add();
        consumers_.unlock_and_notify(lock);
        return result::queued;
    }

    bool pop(closure& out, bool) noexcept override {
        return size() != 0 && take(out, [this] { return &order_->pop(); });
    }

    bool evict(closure& out) noexcept override {
        return take(out, [this] {
            queued_facts* const chosen = order_->victim();
            queued_facts& victim = chosen ? *chosen : arrivals_.oldest();
            order_->erase(victim);
            return &victim;
        });
    }

    void withdraw(job& j) noexcept override {
        std::unique_lock lock(mutex_);
        released_.add();
        if (task_node* node = arrivals_.find(j)) { // else a consumer has met it since the cancel
            order_->erase(*node);
            arrivals_.remove(*node);
            lock.unlock();
            discard_dead(&j);
        }
    }

    void set_open(bool open) noexcept override {
        const std::lock_guard lock(mutex_);
        open_ = open;
    }

    void set_capacity(std::size_t capacity) noexcept override {
        const std::lock_guard lock(mutex_);
        capacity_ = capacity;
    }

    bool empty() noexcept override {
        const std::lock_guard lock(mutex_);
        return size() == 0;
    }

    std::uint64_t released() const noexcept override { return released_.get(); }
    std::uint64_t accepted() const noexcept override { return accepted_.get(); }

    time_point oldest() noexcept override {
        const std::lock_guard lock(mutex_);
        return arrivals_.oldest_stamp();
    }

private:
    // `choose` takes a node out of the order.
    template <class Choose>
    bool take(closure& out, Choose choose) noexcept {
        for (;;) {
            std::unique_lock lock(mutex_);
            if (arrivals_.empty())
                return false;
            out = arrivals_.remove(static_cast<task_node&>(*choose()));
            job* const j = job_in(out);
            if (!j || j->claim(host_)) {
                released_.add();
                return true;
            }
            lock.unlock();
            discard_dead(j);
        }
    }

    consumer_signal& consumers_;
    job_host& host_;
    mutex mutex_; // guards the rest
    const std::unique_ptr<task_order> order_;
    arrival_list<task_node> arrivals_;
    std::size_t capacity_;
    counter accepted_;
    counter released_;
    bool open_ = false;
};

} // namespace

std::unique_ptr<task_queue> make_ordered_queue(consumer_signal& consumers, job_host& host, std::size_t capacity,
                                               std::unique_ptr<task_order> order) {
    return std::make_unique<ordered_queue>(consumers, host, capacity, std::move(order));
}

} // namespace sluice::detail
