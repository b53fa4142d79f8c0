#include "core/report.hpp"
#include "core/scope.hpp"
#include "limiter/limiter_core.hpp"

#include <sluice/detail/interruptible_wait.hpp>

namespace sluice::detail {

std::shared_ptr<service_parts> limiter_core::backend::pin() noexcept {
    return {core_.shared_from_this(), &core_.parts_};
}

verdict limiter_core::backend::try_accept(task& t, offer_mode mode) {
    auto entry = std::make_unique<limiter_entry>(t);
    std::shared_ptr<limiter_core> keep; // the task may run, and destroy the limiter, before this returns
    lock_type lock(core_.mutex_);
    place_table& places = core_.places_;
    time_point now = core_.rate_time();
    const bool was_free = places.has_free_place(now);
    // A place may have been given back, or the rate have allowed one, a moment ago. Those who wait come first.
    while (was_free && core_.state_ == run_state::running &&
           (places.can_grant(now) || core_.has_reservation_due(now))) {
        keep = core_.shared_from_this();
        core_.grant(lock);
        now = core_.rate_time();
    }
    const on_exit dispatch([&] { // also if the queue throws
        // Under load the task has only joined the queue, which a batch is working through.
        if (was_free || core_.rate_alarm_ || !core_.lanes_.has_batches()) {
            keep = core_.shared_from_this();
            core_.dispatch(lock);
        }
    });
    if (core_.state_ != run_state::running)
        return verdict::shut_down;
    const verdict v = places.add(std::move(entry), t, core_, mode, now);
    if (lacks_room(v) && mode == offer_mode::may_line_up && !places.has_free_place(now))
        core_.line_awaits_rate_ = true;
    return v;
}

template <class Choose>
task limiter_core::backend::take(Choose choose) noexcept {
    const lock_type lock(core_.mutex_);
    while (limiter_entry* entry = choose(core_.places_)) {
        if (closure c = core_.places_.remove(*entry); core_.claim(c))
            return adopt(c);
    }
    return {};
}

task limiter_core::backend::take_victim(const job* for_key_of) noexcept {
    const auto key = for_key_of ? std::optional<std::string_view>(for_key_of->details()->key) : std::nullopt;
    return take([&](place_table& places) { return places.victim(key); });
}

task limiter_core::backend::take_older(time_point cutoff) noexcept {
    return take([&](place_table& places) { return places.oldest_stamp() < cutoff ? places.oldest() : nullptr; });
}

task limiter_core::backend::take_next() noexcept {
    return take([](place_table& places) { return places.first_to_hand_back(); });
}

void limiter_core::backend::on_withdrawn() noexcept {
    const auto keep = core_.shared_from_this();
    core_.follow_up(lock_type(core_.mutex_));
}

time_point limiter_core::backend::oldest() noexcept {
    const lock_type lock(core_.mutex_);
    return core_.places_.oldest_stamp();
}

void limiter_core::backend::set_capacity(std::size_t capacity) noexcept {
    const lock_type lock(core_.mutex_);
    core_.places_.set_capacity(capacity);
}

// Captures may own sockets of a single-threaded loop, so they wait for a batch.
void limiter_core::backend::dispose(task dropped) noexcept {
    const auto keep = core_.shared_from_this();
    std::forward_list<task> node;
    if (!persist(core_.name_, [&] { node.push_front(std::move(dropped)); }))
        return;
    lock_type lock(core_.mutex_);
    if (core_.lanes_.is_open()) {
        core_.dropped_.splice_after(core_.dropped_.before_begin(), node);
        core_.dispatch(lock);
    }
}

lifecycle::remaining limiter_core::backend::remaining() noexcept {
    const lock_type lock(core_.mutex_);
    return {.tasks = core_.has_unfinished(),
            .other_work = core_.reserved_ > 0 || !core_.dropped_.empty() || core_.destroying_ > 0};
}

void limiter_core::backend::enter_state(run_state state) noexcept {
    const lock_type lock(core_.mutex_);
    core_.state_ = state;
}

void limiter_core::backend::on_state_entered() noexcept {
    core_.refuse_reservations();
    core_.follow_up(lock_type(core_.mutex_));
}

void limiter_core::backend::hand_back_scheduled(std::vector<task>& out) {
    lock_type lock(core_.mutex_);
    const std::size_t most = core_.places_.size() + core_.reserved_;
    lock.unlock();
    out.reserve(most);
}

void limiter_core::backend::refuse_own_thread(const char* call) const {
    const lock_type lock(core_.mutex_);
    const auto needs_executor = [](const limiter_run& run) { return !run.about.task || !run.about.task->is_permit(); };
    if (limiter_run::inside::count(core_) > 0)
        throw_error(errc::would_deadlock, call + (" in a task of limiter " + in_quotes(core_.name_)));
    for (std::size_t lane = 0; lane < core_.lanes_.size(); ++lane) {
        const auto is_here = [&](const limiter_run& run) { return run.about.held.lane == lane && needs_executor(run); };
        if (core_.lanes_.is_only_thread(lane) &&
            (core_.places_.waiting() > 0 || !core_.places_.ready(lane).empty() ||
             std::ranges::any_of(core_.active_, is_here) || (lane == 0 && !core_.dropped_.empty())))
            throw_error(errc::would_deadlock, call + (" on the only thread of limiter " + in_quotes(core_.name_)));
    }
}

void limiter_core::backend::wait_idle() {
    const auto keep = core_.shared_from_this();
    lock_type lock(core_.mutex_);
    ++core_.idle_waiters_;
    const on_exit leave([this] { --core_.idle_waiters_; });
    wait_interruptibly(core_.idle_, lock, never,
                       [this] { return !core_.has_unfinished() && core_.dropped_.empty() && core_.destroying_ == 0; });
}

bool limiter_core::backend::needs_this_thread(const job& j) noexcept {
    const lock_type lock(core_.mutex_);
    const lane_set& lanes = core_.lanes_;
    if (const limiter_entry* entry = j.is_at(&core_) ? core_.places_.find(j) : nullptr) {
        if (entry->has_place)
            return lanes.is_only_thread(entry->held.lane);
        const bool holds_every_place = limiter_run::inside::count(core_) >= core_.places_.limit();
        return (lanes.size() == 1 && lanes.is_only_thread(0)) || (holds_every_place && !j.details()->has_deadline());
    }
    for (std::size_t lane = 0; j.is_coroutine() && lane < lanes.size(); ++lane) {
        const auto is_here = [&](const limiter_run& run) {
            return run.about.task == &j && run.about.held.lane == lane;
        };
        if (lanes.is_only_thread(lane) && std::ranges::any_of(core_.active_, is_here))
            return true;
    }
    return false;
}

std::string limiter_core::backend::describe(const char* state) const {
    const statistics s = stats();
    return "limiter " + in_quotes(core_.name_) + " (" + state + ", " + std::to_string(s.active) + " active, " +
           std::to_string(s.queued) + " queued)";
}

statistics limiter_core::backend::stats() const {
    const lock_type lock(core_.mutex_);
    return {.active = core_.active_.size(),
            .queued = core_.places_.size(),
            .submitted = core_.places_.accepted(),
            .completed = core_.completed_,
            .failed = core_.failed_};
}

task_timings limiter_core::backend::timings() const {
    task_timings total;
    core_.timings_->add_to(total);
    return total;
}

std::vector<std::string> limiter_core::backend::running_labels() const {
    std::vector<std::string> labels;
    const lock_type lock(core_.mutex_);
    for (const limiter_run& run : core_.active_)
        labels.emplace_back(run.about.task ? run.about.task->label() : "");
    return labels;
}

} // namespace sluice::detail
