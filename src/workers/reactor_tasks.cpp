// Asio's operations as tasks of a pool: what the scheduler's run() does around each of them.

#include "core/scope.hpp"
#include "task/task_slot.hpp"
#include "workers/private_member.hpp"
#include "workers/reactor.hpp"
#include "workers/worker.hpp"

#include <boost/assert.hpp>

namespace sluice::detail {
namespace {

namespace asio = boost::asio;
using asio::detail::scheduler_operation;
using call_stack_entry =
    asio::detail::call_stack<asio::detail::thread_context, asio::detail::thread_info_base>::context;

SLUICE_PRIVATE_MEMBER(events_of, scheduler_operation, task_result_);
SLUICE_PRIVATE_MEMBER(key_of, call_stack_entry, key_);

reactor::thread_scope& this_thread_scope() noexcept {
    BOOST_ASSERT(this_worker_binding.self && this_worker_binding.self->io);
    return *this_worker_binding.self->io;
}

class deferred_task final : public scheduler_operation, public recycled {
public:
    explicit deferred_task(task&& t) noexcept : scheduler_operation(run_or_drop), task_(std::move(t)) {}

private:
    static void run_or_drop(void* owner, scheduler_operation* base, const boost::system::error_code&, std::size_t) {
        auto* const self = static_cast<deferred_task*>(base);
        closure c = release(self->task_);
        delete self;
        if (!owner)
            return c.ops->drop(c);
        this_thread_scope().expects_handler(); // this is the handler
        c.ops->run(c);
    }

    task task_;
};

} // namespace

struct reactor::completion {
    static void run(closure& c) {
        const completion& self = c.as<completion>();
        if (self.is_last_event)
            self.source->events_queued_.store(false, std::memory_order_relaxed);
        thread_scope& scope = this_thread_scope();
        const on_exit end_operation([&scope] {
            scope.expects_handler_ = false;
            --scope.info_.private_outstanding_work;
        });
        scope.expects_handler_ = true;
        this_worker_binding.self->posted = true; // what comes next comes from the workers, so none should stand back
        self.operation->complete(&self.source->scheduler_, boost::system::error_code(), self.events);
        scope.info_.rethrow_pending_exception();
    }

    static void drop(closure& c) noexcept {
        const completion self = c.as<completion>();
        if (self.is_last_event)
            self.source->events_queued_.store(false, std::memory_order_relaxed);
        if (self.events == 0) // the scheduler counts a descriptor's operations, and not the descriptor
            self.source->outstanding_work_->fetch_sub(1);
        self.operation->destroy();
    }

    static constexpr closure_ops ops{run, drop, false, true};

    reactor* source;
    scheduler_operation* operation;
    unsigned events; // what epoll reported, if the operation stands for a descriptor; the next poll overwrites it there
    bool is_last_event;
};

void reactor::pop_into(operation_list& operations, closure& out) noexcept {
    scheduler_operation* const operation = operations.front();
    const unsigned events = events_of(*operation);
    operations.pop();
    const bool is_last_event = events != 0 && (operations.empty() || events_of(*operations.front()) == 0);
    if (is_last_event)
        events_queued_.store(true, std::memory_order_relaxed);
    ::new (static_cast<void*>(out.storage)) completion{this, operation, events, is_last_event};
    out.ops = &completion::ops;
}

void reactor::add_begun(thread_scope& scope) noexcept {
    if (long& balance = scope.info_.private_outstanding_work; balance > 0)
        outstanding_work_->fetch_add(std::exchange(balance, 0));
}

bool reactor::subtract_ended(thread_scope& scope) noexcept {
    BOOST_ASSERT(scope.deferred().empty());
    const long balance = std::exchange(scope.info_.private_outstanding_work, 0);
    return balance != 0 && outstanding_work_->fetch_add(balance) + balance == own_work;
}

void reactor::thread_scope::defer(task&& t) {
    deferred().push(new deferred_task(std::move(t)));
    ++info_.private_outstanding_work;
}

void reactor::thread_scope::detach() noexcept {
    key_of(on_call_stack_) = nullptr;
}

} // namespace sluice::detail
