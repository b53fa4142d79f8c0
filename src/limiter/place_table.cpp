#include "limiter/place_table.hpp"

#include "queue/task_queue.hpp"

namespace sluice::detail {
namespace {

using queue_kind = queue_settings::kind;

std::size_t capacity_of(const queue_settings& queue) {
    return queue.type == queue_kind::handoff ? 0 : checked_capacity(queue.capacity);
}

} // namespace

std::size_t checked_limit(count value, const char* setting) {
    if (value.value(setting) == 0)
        throw_invalid_argument(setting, "must be at least 1");
    return value.value();
}

place_table::place_table(const limiter_options& settings, std::size_t lanes, time_point now)
    : limit_(checked_limit(settings.limit, "limit")), capacity_(capacity_of(settings_of(settings.queue))),
      takes_keys_(settings_of(settings.queue).is_plain_fifo()),
      order_(settings_of(settings.queue).make_order ? settings_of(settings.queue).make_order() : nullptr),
      keys_(checked_limit(settings.limit_per_key.value_or(SIZE_MAX), "limit_per_key"),
            settings.queue_per_key.value_or(SIZE_MAX).value("queue_per_key")),
      lanes_(lanes) {
    if (!takes_keys_ && (settings.limit_per_key || settings.queue_per_key))
        throw_invalid_argument(settings.limit_per_key ? "limit_per_key" : "queue_per_key",
                               "needs a bounded or unbounded queue");
    if (settings.rate)
        rate_.emplace(*settings.rate, now);
}

verdict place_table::add(std::unique_ptr<limiter_entry> entry, task& t, job_host& host, offer_mode mode,
                         time_point now) {
    job* const j = job_in(t);
    key_state& key = takes_keys_ && j && j->details() ? keys_.get(j->details()->key) : keys_.empty_key();
    const bool starts = has_free_place(now) && keys_.may_start(key);
    BOOST_ASSERT(!starts || key.waiting.empty());
    entry->sequence = accepted_;
    entry->held.key = &key;

    verdict v = verdict::accepted;
    if (!starts && keys_.is_full(key))
        v = verdict::key_full;
    else if (!starts && (mode == offer_mode::at_once || waiting_ >= capacity_ || (order_ && !order_->try_push(*entry))))
        v = verdict::queue_full;
    else if (j && !j->enter(host))
        v = verdict::dead;
    if (v == verdict::dead && !starts && order_)
        order_->erase(*entry);
    if (v != verdict::accepted) {
        keys_.forget_if_unused(key);
        return v;
    }

    ++accepted_;
    limiter_entry& added = arrivals_.add(std::move(entry), t);
    if (starts) {
        give_place(added, take_place(key, now));
    } else {
        keys_.push(added);
        ++waiting_;
    }
    return v;
}

bool place_table::add_placed(std::unique_ptr<limiter_entry> entry, task& t, job_host& host, std::size_t lane) noexcept {
    if (job* j = job_in(t); j && !j->enter(host))
        return false;
    entry->sequence = accepted_++;
    give_place(arrivals_.add(std::move(entry), t), reserved(lane));
    return true;
}

bool place_table::grant_next(time_point now) noexcept {
    if (!can_grant(now))
        return false;
    auto& entry = order_ ? static_cast<limiter_entry&>(order_->pop()) : *keys_.next();
    popped_ = &entry;
    unqueue(entry);
    give_place(entry, take_place(*entry.held.key, now));
    return true;
}

bool place_table::has_older_claim(std::uint64_t sequence) noexcept {
    return keys_.next() && keys_.next()->sequence < sequence;
}

// The search starts after the lane that was chosen last, so that lanes with the same load take turns.
place place_table::take_place(key_state& key, time_point now) noexcept {
    BOOST_ASSERT(has_free_place(now));
    std::size_t fewest = next_lane_;
    for (std::size_t i = 1; i < lanes_.size(); ++i) {
        if (const std::size_t lane = (next_lane_ + i) % lanes_.size(); lanes_[lane].places < lanes_[fewest].places)
            fewest = lane;
    }
    next_lane_ = fewest + 1 == lanes_.size() ? 0 : fewest + 1;
    ++lanes_[fewest].places;
    ++under_way_;
    keys_.started(key);
    if (rate_)
        rate_->take(now);
    return {&key, fewest};
}

void place_table::release(place held) noexcept {
    BOOST_ASSERT(under_way_ > 0 && lanes_[held.lane].places > 0);
    --lanes_[held.lane].places;
    --under_way_;
    keys_.ended(*held.key);
}

entry_line& place_table::line_of(limiter_entry& entry) noexcept {
    const job* j = job_in(entry.work);
    return j && j->is_permit() ? ready_permits_ : lanes_[entry.held.lane].ready;
}

void place_table::give_place(limiter_entry& entry, place held) noexcept {
    entry.held = held;
    entry.has_place = true;
    line_of(entry).push_back(entry);
}

void place_table::unqueue(limiter_entry& entry) noexcept {
    if (std::exchange(popped_, nullptr) != &entry && order_)
        order_->erase(entry);
    keys_.erase(entry);
    --waiting_;
}

limiter_entry* place_table::victim(std::optional<std::string_view> key) noexcept {
    if (queued_facts* chosen = order_ && waiting_ > 0 ? order_->victim() : nullptr)
        return static_cast<limiter_entry*>(chosen);
    return key ? keys_.oldest_of(*key) : keys_.oldest_of_longest();
}

limiter_entry* place_table::first_to_hand_back() noexcept {
    if (!order_ || waiting_ == 0)
        return oldest();
    for (lane_state& lane : lanes_) {
        if (!lane.ready.empty())
            return &lane.ready.front();
    }
    auto* const entry = static_cast<limiter_entry*>(&order_->pop());
    popped_ = entry;
    return entry;
}

closure place_table::begin(limiter_entry& entry) noexcept {
    BOOST_ASSERT(entry.has_place);
    line_of(entry).erase(entry_line::s_iterator_to(entry));
    return arrivals_.remove(entry);
}

closure place_table::remove(limiter_entry& entry) noexcept {
    if (entry.has_place) {
        release(entry.held);
        return begin(entry);
    }
    unqueue(entry);
    keys_.forget_if_unused(*entry.held.key);
    return arrivals_.remove(entry);
}

} // namespace sluice::detail
