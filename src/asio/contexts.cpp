#include "asio/contexts.hpp"

#include <boost/asio/detail/scheduler.hpp>
#include <boost/asio/detail/strand_executor_service.hpp>
#include <boost/asio/detail/strand_service.hpp>
#include <boost/asio/system_executor.hpp>
#if BOOST_VERSION >= 108700
#include <boost/asio/config.hpp>
#endif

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

// An entry in a scheduler's queue that does nothing. Asio has no other way to ask whether that queue is empty.
struct queue_marker : asio::detail::scheduler_operation {
    queue_marker() noexcept
        : scheduler_operation([](void*, scheduler_operation*, const boost::system::error_code&, std::size_t) {}) {}
};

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

bool is_system_thread() {
    auto& system = asio::query(asio::system_executor(), asio::execution::context);
    return asio::use_service<asio::detail::scheduler>(system).can_dispatch();
}

std::function<bool()> stop_test(asio::execution_context& context) {
    if (!asio::has_service<asio::detail::scheduler>(context))
        return {};
    return [&scheduler = asio::use_service<asio::detail::scheduler>(context)] { return scheduler.stopped(); };
}

// The marker is the first base because it stays in the queue until the io_context is destroyed.
class closable_loop::marked_context : public queue_marker, public asio::io_context {
public:
    explicit marked_context(std::size_t threads) : io_context(locking_settings(threads)) {}
    using execution_context::shutdown;
};

closable_loop::closable_loop(std::size_t threads)
    : marked_(std::make_shared<marked_context>(threads)), context_(marked_.get()) {}

void closable_loop::discard_handlers() noexcept {
    marked_->shutdown();
    asio::use_service<asio::detail::scheduler>(*context_).post_deferred_completion(marked_.get());
}

// On an empty op_queue, is_enqueued() only tests the marker's link, which is set once another operation follows it.
bool closable_loop::has_new_handlers() const noexcept {
    return asio::detail::op_queue<asio::detail::scheduler_operation>().is_enqueued(marked_.get());
}

} // namespace sluice::detail
