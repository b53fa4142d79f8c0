#include "service/service_core.hpp"

namespace sluice::detail {

using push_result = task_queue::result;
using push_mode = task_queue::push_mode;

constexpr std::size_t deep_queue = 64;

service_store::service_store(service_core& core, const queue_settings& queue, consumer_signal& consumers,
                             job_host& host, bool grows_on_demand)
    : core_(core), host_(host), is_handoff_(queue.type == queue_settings::kind::handoff),
      grows_on_demand_(grows_on_demand), tasks_(make_queue(queue, consumers, host)),
      has_deep_queue_(!is_handoff_ && checked_capacity(queue.capacity) >= deep_queue) {}

void service_store::set_capacity(std::size_t capacity) noexcept {
    tasks_->set_capacity(capacity);
    has_deep_queue_.store(capacity >= deep_queue, std::memory_order_relaxed);
}

verdict service_store::accept_slowly(task& t, offer_mode mode, bool queue_was_full) {
    if (queue_was_full && core_.workers().is_at_max())
        return verdict::queue_full;
    if (is_handoff_ && mode != offer_mode::may_line_up && core_.workers().is_at_max() &&
        core_.load().get() >= core_.threads() && !core_.parts().control.is_shutdown())
        return verdict::queue_full;
    const auto keep = core_.shared_from_this(); // the task may run, and its waiter destroy the service, meanwhile
    const verdict v = accept_by_rule(t, mode);
    if (v == verdict::dead)
        on_withdrawn(); // a lock-free queue has held room for it for a moment
    else if (v == verdict::accepted)
        core_.watch_for_stall();
    return v;
}

// Java's rule. Starting a thread releases the lock, so a failure goes round again.
verdict service_store::accept_by_rule(task& t, offer_mode mode) {
    worker_group& workers = core_.workers();
    load_count& load = core_.load();
    auto lock = workers.lock();
    const pool_rules& rules = workers.rules(lock);
    // The load is raised first, since a worker may finish the task and lower it at once.
    const auto with_load = [&](auto hand_over) {
        bool is_taken = false;
        if (core_.grows_on_demand())
            load.add();
        const on_exit undo([&] { core_.grows_on_demand() && !is_taken ? load.take_back() : void(); });
        return is_taken = hand_over();
    };

    for (bool start_failed = false;;) {
        if (rules.state != run_state::running)
            return verdict::shut_down;
        if (const job* j = job_in(t); j && j->reached(milestone::decided))
            return verdict::dead;
        const std::size_t load_before = load.get();
        if (start_failed || !rules.starts_before_queue(load_before)) {
            // Queued behind a thread that then fails to start, the task would be stranded.
            if (rules.confirmed() == 0 && (rules.starting == 0 || workers.is_starting_here()))
                return verdict::no_thread;
            if (rules.confirmed() == 0 && mode == offer_mode::may_line_up)
                return verdict::queue_full;
            if (rules.confirmed() == 0 && mode == offer_mode::may_block) {
                workers.await_launch(lock);
                continue;
            }
            push_result pushed = push_result::full;
            if (rules.may_queue(load_before))
                with_load([&] { return (pushed = tasks_->push(t, push_mode::always)) == push_result::queued; });
            if (pushed == push_result::queued && !start_failed)
                core_.make_up_for_lost_worker(lock);
            if (pushed != push_result::full)
                return pushed == push_result::queued ? verdict::accepted : verdict::dead;
            if (start_failed || !rules.may_grow())
                return start_failed ? verdict::no_thread : verdict::queue_full;
        }
        if (with_load([&] { return workers.start(lock, &t); }))
            return verdict::accepted;
        start_failed = true;
    }
}

// Only offer_mode::never_blocks queues a task while there is no worker, so each of these has a future to tell.
void service_store::refuse_stranded_tasks() noexcept {
    while (core_.threads() == 0 && tasks_->size() > 0) {
        auto lock = core_.workers().lock();
        const pool_rules& rules = core_.workers().rules(lock);
        task t = rules.workers == 0 && rules.state < run_state::stop ? take_next() : task();
        lock.unlock();
        if (!t)
            return;
        core_.parts().entrance.withdraw(t, fate::rejected, errc::thread_start_failed);
    }
}

task service_store::taken(bool found, const closure& c) noexcept {
    if (found && core_.grows_on_demand())
        core_.load().take_back();
    return found ? adopt(c) : task();
}

bool service_store::is_saturated() const noexcept {
    if (grows_on_demand_)
        return core_.workers().is_at_max() && core_.load().get() >= core_.threads();
    return !core_.workers().is_short() && core_.lot().idle_workers() <= tasks_->size();
}

// A task in a hand-off already has its worker, so it is not evicted.
task service_store::take_victim(const job*) noexcept {
    closure c{};
    return taken(!is_handoff_ && tasks_->evict_if_any(c), c);
}

task service_store::take_next() noexcept {
    closure c{};
    return taken(tasks_->pop_if_any(c), c);
}

void service_store::remove(job& j) noexcept {
    tasks_->withdraw(j);
    if (core_.grows_on_demand())
        core_.load().take_back();
}

void service_store::on_withdrawn() noexcept {
    core_.parts().entrance.made_room();
    core_.on_less_work();
}

std::uint64_t service_store::accepted_outside_queue() const noexcept {
    return core_.workers().first_tasks() + (schedule_ ? schedule_->jobs_entered() : 0);
}

// What has ended is read first: a periodic task is accepted again before its run counts as completed.
std::uint64_t service_store::unfinished() const noexcept {
    const std::uint64_t ended = core_.workers().roster().stats().completed + core_.parts().tally.withdrawn();
    return excess(tasks_->accepted() + accepted_outside_queue(), ended + excused_.load());
}

void service_store::add_to(statistics& s) const noexcept {
    (is_handoff_ ? s.active : s.queued) += tasks_->size();
    s.queued += schedule_ ? schedule_->jobs_waiting() : 0;
    s.submitted = tasks_->surely_accepted() + accepted_outside_queue();
}

} // namespace sluice::detail
