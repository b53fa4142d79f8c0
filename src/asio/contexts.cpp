#include "asio/contexts.hpp"

#include <sluice/detail/sync.hpp>

#include <boost/asio/detail/scheduler.hpp>
#include <boost/asio/detail/strand_executor_service.hpp>
#include <boost/asio/detail/strand_service.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/system_executor.hpp>
#if BOOST_VERSION >= 108700
#include <boost/asio/config.hpp>
#endif

#include <algorithm>

namespace sluice::detail {

namespace asio = boost::asio;

namespace {

// Asio replaces the hint 1, and the default, with macros that a program may have set to turn locking off. Before Boost
// 1.87 the queue for a single thread cannot be had without that risk.
auto locking_settings([[maybe_unused]] std::size_t threads) {
#if BOOST_VERSION >= 108700
    return asio::config_from_string("scheduler.concurrency_hint=" + std::to_string(threads));
#else
    return BOOST_ASIO_CONCURRENCY_HINT_SAFE;
#endif
}

#ifdef BOOST_ASIO_HAS_IOCP
// A completion port's shutdown destroys operations until the context has no work, and so would wait for ever for a
// guard that another context's handler owns. It can also be finished only once, as it joins a thread at its end. So
// when it comes to this entry of the port's queue, the entry breaks it off.
struct queue_marker : asio::detail::win_iocp_operation {
    struct reached {};

    queue_marker() noexcept
        : win_iocp_operation(
              [](void*, win_iocp_operation*, const boost::system::error_code&, std::size_t) { throw reached(); }) {}
};
#else
// An entry in a scheduler's queue that does nothing. Asio has no other way to ask whether that queue is empty.
struct queue_marker : asio::detail::scheduler_operation {
    queue_marker() noexcept
        : scheduler_operation([](void*, scheduler_operation*, const boost::system::error_code&, std::size_t) {}) {}
};
#endif

template <class Scheduler>
std::function<bool()> stop_test_of(asio::execution_context& context) {
    if (!asio::has_service<Scheduler>(context))
        return {};
    return [&scheduler = asio::use_service<Scheduler>(context)] { return scheduler.stopped(); };
}

} // namespace

bool in_strand() noexcept {
    return asio::detail::call_stack<asio::detail::strand_executor_service::strand_impl>::top() != nullptr;
}

bool in_io_context_strand() noexcept {
    return asio::detail::call_stack<asio::detail::strand_service::strand_impl>::top() != nullptr;
}

void make_strand_service(asio::execution_context& context) {
    asio::use_service<asio::detail::strand_executor_service>(context);
}

void with_handler_cache(const std::function<void()>& f) {
    asio::detail::thread_info_base cache;
    asio::detail::thread_context not_a_scheduler; // which would keep operations back for a handler of its own
    const asio::detail::call_stack<asio::detail::thread_context, asio::detail::thread_info_base>::context with_cache(
        &not_a_scheduler, cache);
    f();
}

bool is_system_thread() {
    auto& system = asio::query(asio::system_executor(), asio::execution::context);
    return asio::use_service<asio::detail::scheduler>(system).can_dispatch();
}

// On Windows an io_context has only the second, and an asio::thread_pool has that too, for its I/O.
std::function<bool()> stop_test(asio::execution_context& context) {
    const std::function<bool()> test = stop_test_of<asio::detail::scheduler>(context);
    return test ? test : stop_test_of<asio::detail::io_context_impl>(context);
}

std::size_t run_until_stopped(asio::io_context& io) {
#ifdef BOOST_ASIO_HAS_IOCP // where a stop waits its turn behind the handlers
    std::size_t handlers = 0;
    while (!io.stopped() && io.run_one() > 0)
        handlers += handlers < SIZE_MAX;
    return handlers;
#else
    return io.run();
#endif
}

// The marker is the first base because it stays in the queue until the io_context is destroyed.
class closable_loop::marked_context : public queue_marker, public asio::io_context {
public:
    explicit marked_context(std::size_t threads) : io_context(locking_settings(threads)) {}
    using execution_context::shutdown;
};

closable_loop::closable_loop(std::size_t threads)
    : marked_(std::make_shared<marked_context>(threads)), context_(marked_.get()) {}

// One pass is not enough: a coroutine that loses its pending operation posts its own destruction to its executor, which
// may be a loop that has had its turn.
void closable_loop::shut_down(std::span<closable_loop> loops) noexcept {
    for (unsigned round = 0;; back_off(round++)) {
        for (closable_loop& loop : loops)
            loop.discard_handlers();
        if (std::ranges::none_of(loops, &closable_loop::may_have_handlers))
            return;
    }
}

#ifdef BOOST_ASIO_HAS_IOCP
void closable_loop::discard_handlers() noexcept {
    asio::use_service<asio::detail::io_context_impl>(*context_).post_immediate_completion(marked_.get(), false);
    try {
        marked_->shutdown();
    } catch (const queue_marker::reached&) {
    }
}

// The kernel holds an operation until it has been cancelled, so an empty queue would prove nothing.
bool closable_loop::may_have_handlers() const noexcept {
    context_->restart();
    asio::make_work_guard(*context_).reset();
    return !context_->stopped();
}
#else
void closable_loop::discard_handlers() noexcept {
    marked_->shutdown();
    asio::use_service<asio::detail::scheduler>(*context_).post_deferred_completion(marked_.get());
}

// On an empty op_queue, is_enqueued() only tests the marker's link, which is set once another operation follows it.
bool closable_loop::may_have_handlers() const noexcept {
    return asio::detail::op_queue<asio::detail::scheduler_operation>().is_enqueued(marked_.get());
}
#endif

} // namespace sluice::detail
