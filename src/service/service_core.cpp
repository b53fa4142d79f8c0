#include "service/service_core.hpp"

namespace sluice::detail {
namespace {

std::unique_ptr<task_queue> make_queue(const queue_settings& q, parking_lot& lot, job_host& host) {
    const std::size_t capacity = q.capacity.value("the capacity of queue");
    if (capacity == 0)
        throw_invalid_argument("the capacity of queue", "must be at least 1; queue::handoff() is the one with none");
    if (q.type == queue_settings::kind::lockfree)
        return make_lockfree_queue(lot, host, capacity);
    if (q.type == queue_settings::kind::ordered)
        return make_ordered_queue(lot, host, q.make_order());
    return std::make_unique<fifo_queue>(lot, &host, capacity); // a hand-off's limit is in pool_rules
}

} // namespace

service_core::service_core(executor_service& owner, options settings)
    : engine(owner, std::move(settings.name), std::move(settings.on_error)), owner_(owner),
      options_(std::move(settings)), tracks_load_(pool_rules(options_).tracks_load()),
      observes_tasks_(options_.before_task || options_.after_task || options_.timings || options_.on_slow_task),
      is_fifo_(queue_access::settings(options_.queue).type != queue_settings::kind::ordered),
      max_waiters_(options_.max_waiters.value("max_waiters")),
      alarms_(std::make_shared<alarm_thread>(name() + "-alarm")), termination_(make_job<void>([this] {
          call_hook(options_.on_terminated);
          const lock_type lock(mutex_);
          rules_.state = run_state::terminated;
          publish();
      })),
      tasks_(make_queue(queue_access::settings(options_.queue), lot(), *this)), rules_(options_),
      roster_(options_.timings) {
    if (options_.on_reject.builtin_.type == builtin_rejection::kind::custom && !options_.on_reject.custom_)
        throw_invalid_argument("on_reject", "is empty");
    if (options_.slow_task_after.count() <= 0)
        throw_invalid_argument("slow_task_after", "must be above zero");
    if ((options_.slow_task_after != duration::never()) != static_cast<bool>(options_.on_slow_task))
        throw_invalid_argument("slow_task_after and on_slow_task", "must be set together");
    publish();
}

statistics service_core::stats() const {
    statistics s = roster_.stats();
    s.threads = threads();
    s.largest_threads = largest_threads_.get();
    // A task in a hand-off already has its worker.
    (rules_.handoff ? s.active : s.queued) += tasks_->size();
    s.rejected = rejected_;
    s.caller_ran = caller_ran_;
    s.evicted = evicted_;
    s.expired = expired_;
    s.cancelled = cancelled_;
    s.drained = drained_;
    s.submitted = tasks_->accepted() + unqueued_;
    if (annex_)
        annex_->add_to(s);
    return s;
}

std::optional<task_timings> service_core::timings() const {
    if (!options_.timings)
        return std::nullopt;
    task_timings result = roster_.timings();
    if (const auto oldest = tasks_->oldest())
        result.oldest_queued = clock::now() - *oldest;
    return result;
}

} // namespace sluice::detail
