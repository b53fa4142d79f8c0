#pragma once

#include "task/active_tasks.hpp"
#include "task/awaited_handlers.hpp"
#include "task/failure_sink.hpp"
#include "task/pending_operations.hpp"
#include "task/stop_requests.hpp"

#include <boost/asio/execution_context.hpp>
#include <boost/intrusive/list.hpp>

#include <memory>

namespace sluice::detail {

// While one exists, the calling thread is the only one that runs that context.
using only_thread_of = inside<boost::asio::execution_context>;

// An executor_service, as a limiter that runs on it sees it.
class service_host {
public:
    // While a limiter's coroutine task is a guest, the service keeps its workers, so that the task can unwind.
    virtual void add_guest(active_task& guest, job& task) noexcept = 0;
    virtual void remove_guest(active_task& guest) noexcept = 0;

    virtual const std::shared_ptr<awaited_handlers>& handlers() noexcept = 0;

protected:
    ~service_host() = default;
};

// All that depends on an execution context, and must hear when it *ends*, that is, will run nothing more. One of
// Sluice's pools ends when it stops or terminates, and any other when it is destroyed. The watch may outlive it.
class context_watch : public std::enable_shared_from_this<context_watch> {
public:
    class dependent : public boost::intrusive::list_base_hook<> {
    public:
        // end() calls the first under the watch's lock. If that can keep the object alive, it then calls the second.
        virtual bool hold() noexcept = 0;
        virtual void on_context_end() noexcept = 0;

    protected:
        ~dependent() = default;
    };

    // The watch of `context`, which is made on first use. The reference is valid for as long as the context is.
    static context_watch& find(boost::asio::execution_context& context);
    static std::shared_ptr<context_watch> of(boost::asio::execution_context& context) {
        return find(context).shared_from_this();
    }

    // One of Sluice's pools calls this as it is built.
    void set_pool(failure_sink& failures, std::weak_ptr<service_host> service = {}) noexcept {
        failures_ = &failures;
        service_ = std::move(service);
    }
    // The first is null for any other context, and the second for any but a service.
    failure_sink* failures() const noexcept { return failures_.get(); }
    std::shared_ptr<service_host> service() const noexcept { return service_.lock(); }

    // Watches `j` until it finishes. If the context has ended or does so, `j` loses its executor.
    void add(job& j);
    // The same for something that keeps its own job. It fails if the context has ended.
    bool add(dependent& d) noexcept;
    // It does nothing if end() has taken `d`.
    void remove(dependent& d) noexcept;

    void end() noexcept;
    bool has_ended() const noexcept;

    // A service passes on here each request that it makes of its own tasks to stop.
    stop_requests& stops() noexcept { return stops_; }

    // Whoever uses the context's executor from an arbitrary thread holds a pass, which its destruction waits for.
    call_guard& executor_guard() noexcept { return operations_.executor_guard; }
    pending_operations& operations() noexcept { return operations_; }

private:
    boost::intrusive_ptr<failure_sink> failures_;
    std::weak_ptr<service_host> service_;
    stop_requests stops_;
    pending_operations operations_;

    mutable spin_lock lock_; // guards the rest
    boost::intrusive::list<dependent> dependents_;
    bool has_ended_ = false;
};

} // namespace sluice::detail
