#include "limiter/limiter_backend.hpp"

#include "core/report.hpp"
#include "limiter/limiter_core.hpp"

#include <algorithm>

namespace sluice::detail {

using lock_type = limiter_core::lock_type;

std::shared_ptr<service_parts> limiter_backend::pin() noexcept {
    return {core_.shared_from_this(), &core_.parts_};
}

const job_host& limiter_backend::host() const noexcept {
    return core_;
}

verdict limiter_backend::try_accept(task& t, offer_mode mode) {
    return core_.accept(t, mode);
}

template <class Choose>
task limiter_backend::take(Choose choose) noexcept {
    const lock_type lock(core_.lock_);
    while (limiter_entry* entry = choose(core_.slots_)) {
        if (closure c = core_.slots_.remove(*entry); core_.claim(c))
            return adopt(c);
    }
    return {};
}

task limiter_backend::take_victim(const job* for_key_of) noexcept {
    return take([&](slot_table& slots) { return slots.victim(key_of(for_key_of)); });
}

task limiter_backend::take_next() noexcept {
    return take([](slot_table& slots) { return slots.first_to_hand_back(); });
}

void limiter_backend::on_withdrawn() noexcept {
    limiter_core::locked_call lock(core_);
    core_.follow_up(lock);
}

void limiter_backend::on_line_emptied() noexcept {
    limiter_core::locked_call lock(core_);
    core_.dispatch(lock);
}

time_point limiter_backend::oldest() noexcept {
    const lock_type lock(core_.lock_);
    return core_.slots_.oldest_stamp();
}

void limiter_backend::set_capacity(std::size_t capacity) noexcept {
    const lock_type lock(core_.lock_);
    core_.slots_.set_capacity(capacity);
}

void limiter_backend::expect_disposals(const std::function<void()>& drop) noexcept {
    limiter_core::locked_call lock(core_);
    core_.disposals_.expect(lock, drop);
    core_.follow_up(lock);
}

void limiter_backend::dispose(task dropped) noexcept {
    std::list<task> node;
    if (!persist(core_.name_, [&] { node.push_front(std::move(dropped)); }))
        return;
    limiter_core::locked_call lock(core_);
    if (core_.lanes_.is_open() && core_.has_executor_) {
        core_.disposals_.add(node);
        core_.dispatch(lock);
    }
}

lifecycle::remaining limiter_backend::remaining() noexcept {
    const lock_type lock(core_.lock_);
    return {.tasks = core_.has_unfinished(),
            .other_work = core_.reserved_ > 0 || core_.intakes_ > 0 || !core_.disposals_.is_at_rest()};
}

void limiter_backend::enter_state(run_state state) noexcept {
    const lock_type lock(core_.lock_);
    core_.state_ = state;
}

void limiter_backend::on_state_entered() noexcept {
    core_.refuse_reservations();
    core_.patience_.shorten(read_patience::after_shutdown);
    limiter_core::locked_call lock(core_);
    core_.follow_up(lock);
}

void limiter_backend::on_drain(duration grace) noexcept {
    core_.patience_.shorten(grace / 2);
}

std::size_t limiter_backend::unaccepted() const noexcept {
    const lock_type lock(core_.lock_);
    return core_.unaccepted_;
}

void limiter_backend::begin_hand_back(std::vector<task>& out) {
    lock_type lock(core_.lock_);
    const std::size_t most = core_.slots_.size() + core_.reserved_;
    lock.unlock();
    out.reserve(most);
}

void limiter_backend::stop_running_tasks() noexcept {
    core_.stop_running_tasks();
}

void limiter_backend::report(std::exception_ptr error) const noexcept {
    core_.report(std::move(error));
}

void limiter_backend::refuse_own_thread(const char* call, bool awaits_termination) const {
    const lock_type lock(core_.lock_);
    const bool awaits_backlog = awaits_termination && core_.intakes_ > 0 && core_.state_ < run_state::stop;
    const auto needs_executor = [](const limiter_run& run) { return !run.about.task || !run.about.task->is_permit(); };
    if (inside_task::count(core_) > 0)
        throw_error(errc::would_deadlock, call + (" in a task of limiter " + in_quotes(core_.name_)));
    for (std::size_t lane = 0; lane < core_.lanes_.size(); ++lane) {
        const auto is_here = [&](const limiter_run& run) { return run.about.held.lane == lane && needs_executor(run); };
        if (core_.lanes_.is_only_thread(lane) &&
            (awaits_backlog || core_.slots_.waiting() > 0 || !core_.slots_.ready(lane).empty() ||
             std::ranges::any_of(core_.active_.runs(), is_here) || (lane == 0 && !core_.disposals_.empty())))
            throw_error(errc::would_deadlock, call + (" on the only thread of limiter " + in_quotes(core_.name_)));
    }
}

void limiter_backend::wait_idle() {
    lock_type lock(core_.lock_);
    if (core_.is_idle())
        return;
    if (!core_.idle_event_)
        core_.idle_event_ = new job;
    const job_ptr idle = core_.idle_event_;
    lock.unlock();
    wait_for(*idle, milestone::settled);
}

// A service that has terminated would never run the handler of its limiter's drain, nor would a pool that has stopped.
boost::asio::any_io_executor limiter_backend::handler_executor() const {
    return core_.host_listener_ || core_.watch_->has_ended() ? boost::asio::any_io_executor() : core_.executor(0);
}

bool limiter_backend::needs_this_thread(const job& j) noexcept {
    const lock_type lock(core_.lock_);
    const lane_set& lanes = core_.lanes_;
    if (const limiter_entry* entry = j.is_at(&core_) ? core_.slots_.find(j) : nullptr) {
        if (entry->has_slot)
            return lanes.is_only_thread(entry->held.lane);
        const bool holds_every_slot = inside_task::count(core_) >= core_.slots_.limit();
        return (lanes.size() == 1 && lanes.is_only_thread(0)) || (holds_every_slot && !j.details()->has_deadline());
    }
    for (std::size_t lane = 0; j.is_coroutine() && lane < lanes.size(); ++lane) {
        const auto is_here = [&](const limiter_run& run) {
            return run.about.task == &j && run.about.held.lane == lane;
        };
        if (lanes.is_only_thread(lane) && std::ranges::any_of(core_.active_.runs(), is_here))
            return true;
    }
    return false;
}

std::string limiter_backend::describe(const char* state) const {
    const statistics s = stats();
    return "limiter " + in_quotes(core_.name_) + " (" + state + ", " + std::to_string(s.active) + " active, " +
           std::to_string(s.queued) + " queued)";
}

statistics limiter_backend::stats() const {
    const lock_type lock(core_.lock_);
    return {.active = core_.active_.runs().size(),
            .queued = core_.slots_.size(),
            .submitted = core_.slots_.accepted(),
            .completed = core_.active_.completed(),
            .failed = core_.active_.failed()};
}

task_timings limiter_backend::timings() const {
    task_timings total;
    core_.active_.add_timings_to(total);
    return total;
}

std::vector<std::string> limiter_backend::running_labels() const {
    std::vector<std::string> labels;
    const lock_type lock(core_.lock_);
    for (const limiter_run& run : core_.active_.runs())
        labels.emplace_back(run.about.task ? run.about.task->label() : "");
    return labels;
}

} // namespace sluice::detail
