#include "loop/loop_set.hpp"

#include <boost/asio/detail/scheduler.hpp>
#if BOOST_VERSION >= 108700
#include <boost/asio/config.hpp>
#endif

#include <algorithm>

namespace sluice::detail {
namespace {

// Asio replaces the hint 1, and the default, with macros that a program may have set to turn locking off. Before Boost
// 1.87 the queue for a single thread cannot be had without that risk.
auto locking_settings([[maybe_unused]] std::size_t threads) {
#if BOOST_VERSION >= 108700
    return boost::asio::config_from_string("scheduler.concurrency_hint=" + std::to_string(threads));
#else
    return BOOST_ASIO_CONCURRENCY_HINT_SAFE;
#endif
}

// An entry in a scheduler's queue that does nothing. Asio has no public way to ask whether that queue is empty.
struct queue_marker : boost::asio::detail::scheduler_operation {
    queue_marker() noexcept
        : scheduler_operation([](void*, scheduler_operation*, const boost::system::error_code&, std::size_t) {}) {}

    bool is_last() noexcept { return boost::asio::detail::op_queue_access::next<scheduler_operation>(this) == nullptr; }
};

} // namespace

// The marker is the first base because it stays in the queue until the io_context is destroyed.
class loop_set::closable_loop : queue_marker, public boost::asio::io_context {
public:
    explicit closable_loop(std::size_t threads) : io_context(locking_settings(threads)) {}

    // Destroys the handlers, and leaves the services alive. An operation that starts later goes straight to the queue.
    void discard_handlers() noexcept {
        shutdown();
        boost::asio::use_service<boost::asio::detail::scheduler>(*this).post_deferred_completion(this);
    }

    bool has_new_handlers() noexcept { return !is_last(); }
};

loop_set::loop_set(std::size_t size, std::size_t threads_per_loop) : loops_(size) {
    for (auto& loop : loops_)
        loop = std::make_unique<closable_loop>(threads_per_loop);
}

loop_set::~loop_set() {
    shut_down();
}

boost::asio::io_context& loop_set::operator[](std::size_t index) const noexcept {
    return *loops_[index];
}

// One pass is not enough: a coroutine that loses its pending operation posts its own destruction to its executor, which
// may be a loop that has had its turn.
void loop_set::shut_down() noexcept {
    do {
        for (const auto& loop : loops_)
            loop->discard_handlers();
    } while (std::any_of(loops_.begin(), loops_.end(), [](const auto& loop) { return loop->has_new_handlers(); }));
}

} // namespace sluice::detail
