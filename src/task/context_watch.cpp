#include "task/context_watch.hpp"

#include <sluice/detail/submit_calls.hpp>

namespace sluice::detail {
namespace {

using boost::asio::execution_context;

// Asio shuts a context's services down newest first, so this one hears before the scheduler goes.
class watch_service final : public execution_context::service {
public:
    static inline execution_context::id id;

    explicit watch_service(execution_context& owner) : service(owner) {}
    ~watch_service() override { shutdown(); } // it may have been made during the shutdown

    const std::shared_ptr<context_watch> watch = std::make_shared<context_watch>();

private:
    void shutdown() override {
        watch->end();
        watch->executor_guard().close();
    }
};

} // namespace

struct context_watch::entry final : job_waiter, recycled, boost::intrusive::list_base_hook<> {
    entry(std::shared_ptr<context_watch> w, job& j) noexcept
        : job_waiter(milestone::finished), watch(std::move(w)), target(j) {}

    void wake() noexcept override {
        {
            const std::lock_guard lock(watch->mutex_);
            if (is_linked())
                watch->entries_.erase(watch->entries_.iterator_to(*this));
        }
        delete this;
    }

    const std::shared_ptr<context_watch> watch;
    job& target;
    std::function<void()> let_go;
};

std::shared_ptr<context_watch> context_watch::of(execution_context& context) {
    return boost::asio::use_service<watch_service>(context).watch;
}

void context_watch::add(job& j, std::function<void()> let_go) {
    auto fresh = std::make_unique<entry>(shared_from_this(), j);
    fresh->let_go = std::move(let_go);
    std::unique_lock lock(mutex_);
    if (has_ended_) {
        lock.unlock();
        j.cancel(errc::shut_down, true);
        return;
    }
    entries_.push_back(*fresh);
    lock.unlock();
    j.attach(*fresh.release());
}

void context_watch::end() noexcept {
    std::unique_lock lock(mutex_);
    has_ended_ = true;
    while (!entries_.empty()) {
        // The job is alive: it has yet to wake this entry, which would take the lock.
        auto& first = static_cast<entry&>(entries_.front());
        job_ptr j(&first.target);
        std::function<void()> let_go = std::exchange(first.let_go, nullptr);
        entries_.pop_front();
        lock.unlock();
        if (let_go)
            std::exchange(let_go, nullptr)();
        j->cancel(errc::shut_down, true);
        j.reset();
        lock.lock();
    }
}

void settle_at_termination(execution_context& context, job& j) {
    // A service makes its watch when it is built. Any other context destroys the task, which settles it.
    if (boost::asio::has_service<watch_service>(context))
        context_watch::of(context)->add(j);
}

} // namespace sluice::detail
