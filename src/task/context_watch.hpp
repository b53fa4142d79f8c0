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
    // The watch of `context`, which is made on first use.
    static std::shared_ptr<context_watch> of(boost::asio::execution_context& context);

    // Watches `j` until it finishes. If the context has ended, `j` is cancelled at once.
    // Otherwise, when the context ends first, `let_go` is called before the cancel.
    void add(job& j, std::function<void()> let_go = {});
    void end() noexcept;

    // Whoever uses the context's executor from an arbitrary thread holds a pass, which its destruction waits for.
    call_guard& executor_guard() noexcept { return executor_guard_; }

private:
    struct entry;

    call_guard executor_guard_;
    std::mutex mutex_; // guards the rest
    boost::intrusive::list<boost::intrusive::list_base_hook<>> entries_;
    bool has_ended_ = false;
};

} // namespace sluice::detail
