#pragma once

#include "core/call_guard.hpp"

#include <sluice/detail/job.hpp>

#include <boost/asio/execution_context.hpp>
#include <boost/intrusive/list.hpp>

namespace sluice::detail {

// The jobs that depend on an execution context, and must be cancelled with errc::shut_down when it will run nothing
// more: when it is destroyed or, if it is a service, when it terminates. It may outlive the context.
class context_watch : public std::enable_shared_from_this<context_watch> {
public:
    class dependent : public boost::intrusive::list_base_hook<> {
    public:
        // end() calls the first under the watch's lock, and then the second, until which the object must stay alive.
        virtual void hold() noexcept = 0;
        virtual void on_context_end() noexcept = 0;

    protected:
        ~dependent() = default;
    };

    // The watch of `context`, which is made on first use.
    static std::shared_ptr<context_watch> of(boost::asio::execution_context& context);

    // Watches `j` until it finishes. If the context has ended, `j` is cancelled at once.
    void add(job& j);
    // The same for something that keeps its own job. It fails if the context has ended.
    bool add(dependent& d) noexcept;
    // It does nothing if end() has taken `d`.
    void remove(dependent& d) noexcept;
    void end() noexcept;

    // Whoever uses the context's executor from an arbitrary thread holds a pass, which its destruction waits for.
    call_guard& executor_guard() noexcept { return executor_guard_; }

private:
    call_guard executor_guard_;
    spin_lock lock_; // guards the rest
    boost::intrusive::list<dependent> dependents_;
    bool has_ended_ = false;
};

} // namespace sluice::detail
