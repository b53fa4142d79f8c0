#include "task/context_watch.hpp"

#include "asio/contexts.hpp"

namespace sluice::detail {
namespace {

using boost::asio::execution_context;

// Asio takes a lock to find a service, which each asynchronous operation would pay for. So a thread remembers the last
// watch that it found. That holds until a watch is destroyed, after which another context may have the same address.
struct found_watch {
    const execution_context* context = nullptr;
    context_watch* watch = nullptr;
    std::size_t watches_destroyed = 0;
};

constinit ::std::atomic<std::size_t> watches_destroyed{0}; // not the model checker's, which cannot be static
constinit thread_local found_watch last_found;

// Asio shuts a context's services down newest first, so this one hears before the scheduler goes.
class watch_service final : public execution_context::service {
public:
    static inline execution_context::id id;

    // The service of strands is made first, to go after this one too. Once it has gone, a strand destroys a handler
    // inside the post, which may be on any thread.
    explicit watch_service(execution_context& owner) : service(owner) { make_strand_service(owner); }

    ~watch_service() override {
        shutdown(); // it may have been made during the shutdown
        ++watches_destroyed;
    }

    const std::shared_ptr<context_watch> watch = std::make_shared<context_watch>();

private:
    void shutdown() override {
        watch->end();
        watch->operations().abandon_all();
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
    bool hold() noexcept override { return intrusive_ptr_add_ref(this), true; }
    void on_context_end() noexcept override { boost::intrusive_ptr(this, false)->job_->lose_executor(); }

    const std::shared_ptr<context_watch> watch_;
    const job_ptr job_;
};

} // namespace

context_watch& context_watch::find(execution_context& context) {
    const std::size_t destroyed = watches_destroyed.load(std::memory_order_relaxed);
    if (last_found.context != &context || last_found.watches_destroyed != destroyed)
        last_found = {&context, boost::asio::use_service<watch_service>(context).watch.get(), destroyed};
    return *last_found.watch;
}

void context_watch::add(job& j) {
    boost::intrusive_ptr<watched_job> watched(new watched_job(shared_from_this(), j));
    if (add(*watched))
        j.attach(*watched.detach());
    else
        j.lose_executor();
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
        if (!first.hold())
            continue;
        lock.unlock();
        first.on_context_end();
        lock.lock();
    }
}

bool context_watch::has_ended() const noexcept {
    const std::lock_guard lock(lock_);
    return has_ended_;
}

} // namespace sluice::detail
