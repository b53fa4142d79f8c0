#pragma once

#include "limiter/dispatcher.hpp"

namespace sluice::detail {

// Stops a limiter when its executor's context ends, and whenever the service that it runs on stops its own tasks.
class context_link final : private context_watch::dependent {
public:
    explicit context_link(dispatcher& limiter) noexcept : limiter_(limiter) {}

    ~context_link() {
        limiter_.state.watch->remove(*this);
        if (host_listener_)
            limiter_.state.watch->stops().leave(*host_listener_);
    }

    // To be called once a shared_ptr owns the limiter.
    void connect() {
        limiter_state& s = limiter_.state;
        if (const std::shared_ptr<service_host> host = s.watch->service()) {
            host_listener_ = new host_listener(s.parts.self);
            s.parts.handlers = host->handlers();
            if (s.watch->stops().join(*host_listener_, *host_listener_) > 0)
                host_listener_->interrupt(true);
        }
        if (!s.watch->add(*this) && hold())
            on_context_end();
    }

private:
    struct host_listener final : job, stop_requests::listener {
        explicit host_listener(std::weak_ptr<service_parts> parts) noexcept : limiter(std::move(parts)) {}

        void interrupt(bool) noexcept override {
            if (const auto parts = limiter.lock())
                persist(parts->name(), [&] { parts->shutdown_now(); });
        }

        const std::weak_ptr<service_parts> limiter;
    };

    bool hold() noexcept override { return (held_ = limiter_.state.parts.pin()) != nullptr; }

    // The executor will run nothing more, so nobody must be left waiting for a task.
    void on_context_end() noexcept override {
        limiter_state& s = limiter_.state;
        const auto keep = std::move(held_);
        persist(s.parts.name(), [&] { s.parts.shutdown_now(); });
        std::vector<job_ptr> coroutines;
        persist(s.parts.name(), [&] {
            const std::lock_guard lock(s.lock);
            s.has_executor = false;
            coroutines.reserve(s.active.size());
            for (const limiter_run& run : s.active) {
                if (run.task && run.task->is_coroutine())
                    coroutines.emplace_back(run.task);
            }
        });
        for (const job_ptr& j : coroutines)
            j->lose_executor();
        dispatcher::locked_call lock(limiter_);
        s.disposals.destroy_all(lock);
        limiter_.follow_up(lock);
    }

    dispatcher& limiter_;
    std::shared_ptr<service_parts> held_;               // from hold() until on_context_end()
    boost::intrusive_ptr<host_listener> host_listener_; // null unless the executor is a service's
};

} // namespace sluice::detail
