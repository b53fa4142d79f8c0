#include "queue/task_queue.hpp"

namespace sluice::detail {

// Holds the tasks in order of arrival, and asks a task_order which leaves next. Cancelled ones are erased at once.
class ordered_queue final : public task_queue {
public:
    ordered_queue(consumer_signal& consumers, job_host& host, std::unique_ptr<task_order> order) noexcept
        : consumers_(consumers), host_(host), order_(std::move(order)) {}

    result push(task& t, push_mode mode) override {
        auto fresh = std::make_unique<node>();
        job* const j = job_in(t);
        if (j && j->details) {
            fresh->priority = j->details->priority;
            fresh->label = j->label();
        }
        std::unique_lock lock(mutex_);
        if (!open_ && mode == push_mode::if_open)
            return result::closed;
        fresh->sequence = accepted_.get();
        if (!order_->try_push(queued_task(*fresh)))
            return result::full;
        if (j && !j->enter(host_)) {
            order_->erase(queued_task(*fresh));
            return result::dead;
        }
        if (j)
            j->link = fresh.get();
        fresh->work = release(t);
        arrivals_.push_back(*fresh.release());
        accepted_.add();
        consumers_.unlock_and_notify(lock);
        return result::queued;
    }

    bool pop(closure& out, bool) noexcept override {
        return size() != 0 && take(out, [this] { return order_->pop(); });
    }

    bool evict(closure& out) noexcept override {
        return take(out, [this] {
            const queued_task victim = order_->victim().value_or(queued_task(arrivals_.front()));
            order_->erase(victim);
            return victim;
        });
    }

    void withdraw(job& j) noexcept override {
        std::unique_lock lock(mutex_);
        released_.add();
        if (auto* n = static_cast<node*>(j.link)) { // else a consumer has met it since the cancel
            order_->erase(queued_task(*n));
            remove(*n);
            lock.unlock();
            discard_dead(&j);
        }
    }

    void set_open(bool open) noexcept override {
        const std::lock_guard lock(mutex_);
        open_ = open;
    }

    bool empty() noexcept override {
        const std::lock_guard lock(mutex_);
        return size() == 0;
    }

    std::size_t size() const noexcept override {
        const std::uint64_t accepted = accepted_.get();
        return excess(accepted, released_.get());
    }

    std::uint64_t accepted() const noexcept override { return accepted_.get(); }

    std::optional<time_point> oldest() noexcept override {
        const std::lock_guard lock(mutex_);
        return arrivals_.empty() ? std::nullopt : std::optional(stamp_of(arrivals_.front().work));
    }

private:
    struct node : recycled, queued_facts, boost::intrusive::list_base_hook<> {
        closure work{};
    };

    closure remove(node& n) noexcept {
        closure work = n.work;
        if (job* j = job_in(work))
            j->link = nullptr;
        arrivals_.erase_and_dispose(arrivals_.iterator_to(n), std::default_delete<node>());
        return work;
    }

    template <class Choose>
    bool take(closure& out, Choose choose) noexcept {
        for (;;) {
            std::unique_lock lock(mutex_);
            if (arrivals_.empty())
                return false;
            out = remove(static_cast<node&>(*choose().facts_));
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
    boost::intrusive::list<node> arrivals_;
    counter accepted_;
    counter released_;
    bool open_ = false;
};

std::unique_ptr<task_queue> make_ordered_queue(consumer_signal& consumers, job_host& host,
                                               std::unique_ptr<task_order> order) {
    return std::make_unique<ordered_queue>(consumers, host, std::move(order));
}

} // namespace sluice::detail
