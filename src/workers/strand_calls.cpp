// Runs the handlers of a pool's strand, by the steps that Asio's own strand takes.

#include "queue/stand_back.hpp"
#include "workers/engine.hpp"
#include "workers/private_member.hpp"

#include <sluice/detail/pool_executor.hpp>

namespace sluice::detail {
namespace {

SLUICE_PRIVATE_FUNCTION(enqueue_function, strand_service::enqueue);
SLUICE_PRIVATE_FUNCTION(run_ready_function, strand_service::run_ready_handlers);
SLUICE_PRIVATE_FUNCTION(unlock_function, strand_service::push_waiting_to_ready);

SLUICE_PRIVATE_MEMBER(ready_handlers_of, strand_service::strand_impl, ready_queue_);

// Stands in a strand's ready queue for all the handlers that were there. That queue shares a cache line with the
// strand's lock, so taking them from it one by one would hold up every thread that posts meanwhile.
class handler_batch final : public boost::asio::detail::scheduler_operation {
public:
    explicit handler_batch(operation_list& ready) noexcept : scheduler_operation(run), ready_(ready) {
        handlers_.push(ready_);
        ready_.push(this);
    }

    // Whether so few came that a thread which is streaming them can be only just ahead.
    bool is_on_producers_heels() const noexcept { return count_ >= 2 && count_ < 64; }

private:
    // If a handler throws, or destroys the pool, the rest go back to the strand.
    static void run(void* strand, scheduler_operation* base, const boost::system::error_code& none, std::size_t) {
        auto& self = *static_cast<handler_batch*>(base);
        const worker& runs_on = *this_worker_binding.self;
        const on_exit put_back([&] { self.ready_.push(self.handlers_); });
        while (!self.handlers_.empty() && !runs_on.orphaned) {
            scheduler_operation* const handler = self.handlers_.front();
            self.handlers_.pop();
            handler->complete(strand, none, 0);
            ++self.count_;
        }
    }

    operation_list& ready_;
    operation_list handlers_;
    std::size_t count_ = 0; // of those that have run
};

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
    handler_batch batch(ready_handlers_of(*strand));
    run_ready_function()(strand);
    // As with a queue, standing back lets a thread that is streaming handlers to the strand post undisturbed.
    if (batch.is_on_producers_heels() && !this_worker_binding.self->posted && (*pool).has_time_to_spare())
        stand_back();
}

} // namespace

void enqueue_on_strand(const strand_service::implementation_type& strand, engine_ref e,
                       boost::asio::detail::scheduler_operation* handler) {
    if ((*e).is_worker())
        this_worker_binding.self->posted = true;
    if (!enqueue_function()(strand, handler))
        return;
    task turn(strand_turn{strand, e});
    if (e.has(engine_ref::never_blocks))
        queue_turn(e, std::move(turn));
    else
        dispatch(*e, std::move(turn));
}

} // namespace sluice::detail
