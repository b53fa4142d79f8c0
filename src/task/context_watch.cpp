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

// Stands for a job in a watch, until the job finishes.
class watched_job final : public context_watch::dependent,
                          public job_waiter,
                          public recycled,
                          public counted<watched_job> {
public:
    watched_job(std::shared_ptr<context_watch> watch, job& j) noexcept
        : job_waiter(milestone::finished), watch_(std::move(watch)), job_(&j) {}

private:
    void wake() noexcept override { boost::intrusive_ptr(this, false)->watch_->remove(*this); }
    void hold() noexcept override { intrusive_ptr_add_ref(this); }
    void on_context_end() noexcept override { boost::intrusive_ptr(this, false)->job_->cancel(errc::shut_down, true); }

    const std::shared_ptr<context_watch> watch_;
    const job_ptr job_;
};

} // namespace

std::shared_ptr<context_watch> context_watch::of(execution_context& context) {
    return boost::asio::use_service<watch_service>(context).watch;
}

void context_watch::add(job& j) {
    boost::intrusive_ptr<watched_job> watched(new watched_job(shared_from_this(), j));
    if (add(*watched))
        j.attach(*watched.detach());
    else
        j.cancel(errc::shut_down, true);
}

bool context_watch::add(dependent& d) noexcept {
    const std::lock_guard lock(lock_);
    if (!has_ended_)
        dependents_.push_back(d);
    return !has_ended_;
}

void context_watch::remove(dependent& d) noexcept {
    const std::lock_guard lock(lock_);
    if (d.is_linked())
        dependents_.erase(dependents_.iterator_to(d));
}

void context_watch::end() noexcept {
    std::unique_lock lock(lock_);
    has_ended_ = true;
    while (!dependents_.empty()) {
        dependent& first = dependents_.front();
        dependents_.pop_front();
        first.hold();
        lock.unlock();
        first.on_context_end();
        lock.lock();
    }
}

void settle_at_termination(execution_context& context, job& j) {
    // A service makes its watch when it is built. Any other context destroys the task, which settles it.
    if (boost::asio::has_service<watch_service>(context))
        context_watch::of(context)->add(j);
}

} // namespace sluice::detail
