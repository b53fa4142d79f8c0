// Runs the handlers of a pool's strand, by the steps that Asio's own strand takes.

#include "workers/engine.hpp"
#include "workers/private_member.hpp"

#include <sluice/detail/pool_executor.hpp>

namespace sluice::detail {
namespace {

SLUICE_PRIVATE_FUNCTION(enqueue_function, strand_service::enqueue);
SLUICE_PRIVATE_FUNCTION(run_ready_function, strand_service::run_ready_handlers);
SLUICE_PRIVATE_FUNCTION(unlock_function, strand_service::push_waiting_to_ready);

// The one task that a strand has in its pool while it has handlers. It runs those that were waiting when it was queued.
struct strand_turn {
    void operator()();

    strand_service::implementation_type strand;
    engine_ref pool;
};

} // namespace

template <>
constexpr bool moves_as_bytes<strand_turn> = true;

namespace {

void queue_turn(engine_ref e, task&& turn) {
    if (e.has(engine_ref::continuation))
        defer(*e, std::move(turn));
    else
        post(*e, std::move(turn));
}

void strand_turn::operator()() {
    const on_exit pass_on([this] {
        if (!unlock_function()(strand))
            return;
        task next(strand_turn{std::move(strand), pool});
        persist((*pool).name(), [&] { queue_turn(pool, std::move(next)); });
    });
    run_ready_function()(strand);
}

} // namespace

void enqueue_on_strand(const strand_service::implementation_type& strand, engine_ref e,
                       boost::asio::detail::scheduler_operation* handler) {
    if (!enqueue_function()(strand, handler))
        return;
    task turn(strand_turn{strand, e});
    if (e.has(engine_ref::never_blocks))
        queue_turn(e, std::move(turn));
    else
        dispatch(*e, std::move(turn));
}

} // namespace sluice::detail
