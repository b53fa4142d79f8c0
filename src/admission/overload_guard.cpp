#include "admission/overload_guard.hpp"

namespace sluice::detail {

bool overload_guard::may_start(job& j) noexcept {
    on_left(j);
    job_details& d = j.edit_details();
    if (d.end_by == never || j.reached(milestone::decided))
        return true;
    d.started = clock_.now();
    const auto waited = between(d.offered, d.started);
    // A task that was passed on by another service keeps that one's clock for its deadlines.
    const auto left = between(d.clock.get() == &clock_ ? d.started : d.clock->now(), d.end_by);
    const std::lock_guard lock(lock_);
    timeout_rule* const rule = rule_for(d);
    if (!rule)
        return true;
    d.had_to_wait = d.had_to_wait && rule->is_a_wait(waited);
    if (d.had_to_wait)
        return rule->may_start(waited, left, d.started);
    rule->started_at_once();
    return true;
}

void overload_guard::has_run(const job& j, bool timed_out) noexcept {
    const job_details& d = *j.details();
    const time_point now = clock_.now();
    const std::lock_guard lock(lock_);
    timeout_rule* rule = rule_for(d);
    if (!rule && timed_out)
        rule = add_rule_for(d, now);
    if (rule && !timed_out)
        rule->ended_in_time(d.had_to_wait, between(d.started, now));
    else if (rule && d.had_to_wait)
        rule->timed_out(between(d.offered, d.started), between(d.started, now), now);
}

timeout_rule* overload_guard::rule_for(const job_details& task) noexcept {
    if (!task.waited_for_key)
        return &timeouts_;
    const auto found = key_timeouts_.find(task.key);
    return found == key_timeouts_.end() ? nullptr : &found->second;
}

timeout_rule* overload_guard::add_rule_for(const job_details& task, time_point now) noexcept {
    if (key_timeouts_.size() >= sweep_at_) {
        std::erase_if(key_timeouts_, [now](const auto& each) { return each.second.is_calm(now); });
        sweep_at_ = 2 * key_timeouts_.size();
    }
    try {
        return &key_timeouts_[task.key];
    } catch (const std::bad_alloc&) { // the next time-out tries again
        return nullptr;
    }
}

} // namespace sluice::detail
