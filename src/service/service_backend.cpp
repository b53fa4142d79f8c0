#include "service/service_core.hpp"

namespace sluice::detail {

using push_result = task_queue::result;
using push_mode = task_queue::push_mode;

constexpr std::size_t deep_queue = 64;

service_backend::service_backend(service_core& core, const queue_settings& queue, consumer_signal& consumers,
                                 job_host& host, bool grows_on_demand)
    : core_(core), host_(host), is_handoff_(queue.type == queue_settings::kind::handoff),
      grows_on_demand_(grows_on_demand), tasks_(make_queue(queue, consumers, host)),
      has_deep_queue_(!is_handoff_ && checked_capacity(queue.capacity) >= deep_queue) {}

void service_backend::set_capacity(std::size_t capacity) noexcept {
    tasks_->set_capacity(capacity);
    has_deep_queue_.store(capacity >= deep_queue, std::memory_order_relaxed);
}

std::shared_ptr<service_parts> service_backend::pin() noexcept {
    return {core_.shared_from_this(), &core_.parts()};
}

verdict service_backend::accept_slowly(task& t, offer_mode mode, bool queue_was_full) {
    if (queue_was_full && core_.workers().is_at_max())
        return verdict::queue_full;
    if (is_handoff_ && mode != offer_mode::may_line_up && core_.workers().is_at_max() &&
        core_.load().get() >= core_.threads() && !core_.parts().control.is_shutdown())
        return verdict::queue_full;
    const auto keep = pin(); // the task may run, and its waiter destroy the service, before this returns
    const verdict v = accept_by_rule(t, mode);
    if (v == verdict::dead)
        on_withdrawn(); // a lock-free queue has held room for it for a moment
    else if (v == verdict::accepted)
        core_.watch_for_stall();
    return v;
}

// Java's rule. Starting a thread releases the lock, so a failure goes round again.
verdict service_backend::accept_by_rule(task& t, offer_mode mode) {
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
void service_backend::refuse_stranded_tasks() noexcept {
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

task service_backend::taken(bool found, const closure& c) noexcept {
    if (found && core_.grows_on_demand())
        core_.load().take_back();
    return found ? adopt(c) : task();
}

bool service_backend::is_saturated() const noexcept {
    if (grows_on_demand_)
        return core_.workers().is_at_max() && core_.load().get() >= core_.threads();
    return !core_.workers().is_short() && core_.lot().idle_workers() <= tasks_->size();
}

// A task in a hand-off already has its worker, so it is not evicted.
task service_backend::take_victim(const job*) noexcept {
    closure c{};
    return taken(!is_handoff_ && tasks_->evict_if_any(c), c);
}

task service_backend::take_next() noexcept {
    closure c{};
    return taken(tasks_->pop_if_any(c), c);
}

void service_backend::remove(job& j) noexcept {
    tasks_->withdraw(j);
    if (core_.grows_on_demand())
        core_.load().take_back();
}

void service_backend::on_withdrawn() noexcept {
    core_.parts().entrance.made_room();
    core_.on_less_work();
}

std::uint64_t service_backend::accepted_outside_queue() const noexcept {
    return core_.workers().first_tasks() + (schedule_ ? schedule_->accepted() : 0);
}

// What has ended is read first: a periodic task is accepted again before its run counts as completed.
std::uint64_t service_backend::unfinished() const noexcept {
    const std::uint64_t ended = core_.workers().roster().stats().completed + core_.parts().tally.withdrawn();
    return excess(tasks_->accepted() + accepted_outside_queue(), ended + excused_.load());
}

lifecycle::remaining service_backend::remaining() noexcept {
    const auto lock = core_.workers().lock();
    // A thread that is starting may have a task with it, and a push that is half done shows only in empty().
    return {.tasks = core_.workers().rules(lock).starting > 0 || !tasks_->empty() || unfinished() > 0 ||
                     core_.workers().roster().has_guests(),
            .other_work = core_.has_continuations_or_io(),
            .workers = core_.workers().has_threads(lock)};
}

void service_backend::enter_state(run_state) noexcept {
    core_.follow_lifecycle();
}

void service_backend::on_state_entered() noexcept {
    core_.on_state_entered();
}

void service_backend::before_shutdown() noexcept {
    if (schedule_)
        schedule_->on_shutdown();
}

void service_backend::begin_hand_back(std::vector<task>& out) {
    out.reserve(tasks_->size());
    if (schedule_)
        schedule_->hand_back(out);
}

void service_backend::stop_running_tasks() noexcept {
    core_.runner().stop_functions();
    core_.stop_coroutines();
}

void service_backend::refuse_own_thread(const char* call, bool) const {
    core_.refuse_worker(call);
    if (core_.workers().is_starting_here())
        throw_error(errc::would_deadlock, call + (" in the thread factory of pool " + in_quotes(core_.name())));
}

void service_backend::refuse_own_context(const void* context) const {
    if (context == &core_.context())
        throw_error(errc::would_deadlock, "a handler on pool " + in_quotes(core_.name()) + " awaits its end");
}

void service_backend::refuse_own_coroutine() const {
    if (core_.is_worker() && !task_frame::current_runner())
        refuse_own_context(&core_.context());
}

// The workers are quiet while a coroutine task is suspended, and its end may make more work for them.
void service_backend::wait_idle() {
    const service_roster& roster = core_.workers().roster();
    for (std::uint64_t ended = roster.await_no_coroutines(), before = ended - 1; ended != before;) {
        core_.require_worker_for_backlog();
        core_.wait_idle();
        before = std::exchange(ended, roster.await_no_coroutines());
    }
}

void service_backend::wait_for_no_work() {
    awaited_handlers& handlers = *core_.parts().handlers;
    // A handler may offer more tasks, so this goes round until none has run meanwhile.
    std::uint64_t before = 0;
    do {
        before = handlers.progress();
        core_.require_worker_for_backlog();
        core_.wait_for_no_work();
        await_handlers();
    } while (handlers.progress() != before && !core_.parts().control.is_shutdown());
    if (schedule_) // or the termination that join() awaits next would never come
        schedule_->end_series_at_shutdown();
}

void service_backend::await_handlers() {
    core_.parts().handlers->wait(this_task::get_stop_token());
}

bool service_backend::needs_this_thread(const job& j) noexcept {
    return j.is_coroutine() && core_.is_worker() && core_.workers().is_single_threaded();
}

void service_backend::report(std::exception_ptr error) const noexcept {
    core_.report(std::move(error));
}

std::string service_backend::describe(const char* state) const {
    return "pool " + in_quotes(core_.name()) + " (" + state + ", " + std::to_string(core_.threads()) + " threads, " +
           std::to_string(tasks_->size()) + " queued)";
}

statistics service_backend::stats() const {
    statistics s = core_.workers().roster().stats();
    s.threads = core_.threads();
    s.largest_threads = core_.workers().largest_size();
    (is_handoff_ ? s.active : s.queued) += tasks_->size();
    s.queued += schedule_ ? schedule_->waiting() : 0;
    s.submitted = tasks_->surely_accepted() + accepted_outside_queue();
    s.continuations_queued = core_.continuations_queued();
    return s;
}

task_timings service_backend::timings() const {
    return core_.workers().roster().timings();
}

std::vector<std::string> service_backend::running_labels() const {
    return core_.workers().roster().running_labels();
}

} // namespace sluice::detail
