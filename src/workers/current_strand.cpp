#include "workers/current_strand.hpp"

#include "core/report.hpp"
#include "task/serial_queue.hpp"
#include "workers/private_member.hpp"

#include <boost/asio/detail/strand_executor_service.hpp>
#include <boost/asio/detail/strand_service.hpp>
#include <boost/assert.hpp>

namespace sluice::detail {
namespace {

namespace asio = boost::asio;
using asio::detail::scheduler_operation;
using strand_impl = asio::detail::strand_executor_service::strand_impl;

SLUICE_PRIVATE_MEMBER(ready_queue_of, strand_impl, ready_queue_);

using strand_call = asio::detail::call_stack<strand_impl>::context;
SLUICE_PRIVATE_MEMBER(strand_of, strand_call, key_);

struct failure : scheduler_operation {
    failure() noexcept : scheduler_operation(run) {}

    static void run(void* owner, scheduler_operation* base, const boost::system::error_code&, std::size_t) {
        auto* const self = static_cast<failure*>(base);
        if (owner)
            fail(*self->pool, "a pool cannot be destroyed inside one of its own strands");
        ready_queue_of(*self->strand).push(self); // the context's destructor is emptying its strands
    }

    const std::string* pool = nullptr;
    strand_impl* strand = nullptr;
};

} // namespace

bool in_strand() noexcept {
    return asio::detail::call_stack<strand_impl>::top() != nullptr;
}

bool in_serial_executor() noexcept {
    using io_context_strand = asio::detail::strand_service::strand_impl;
    return in_strand() || serial_queue::is_inside_any() || asio::detail::call_stack<io_context_strand>::top();
}

// Only the thread inside a strand touches its ready queue, and it runs what is there before it touches anything else.
void fail_on_return_to_strand(const std::string& pool) noexcept {
    BOOST_ASSERT(in_strand());
    thread_local failure next_handler;
    if (std::exchange(next_handler.pool, &pool))
        return;
    auto& call = *reinterpret_cast<strand_call*>(asio::detail::call_stack<strand_impl>::top()); // its own address
    next_handler.strand = strand_of(call);
    ready_queue_of(*next_handler.strand).push(&next_handler);
}

} // namespace sluice::detail
