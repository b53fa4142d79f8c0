#include "limiter/slot_table.hpp"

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

slot_table::slot_table(const limiter_options& settings, std::size_t lanes, time_point now)
    : limit_(checked_limit(settings.limit, "limit")), capacity_(capacity_of(settings_of(settings.queue))),
      takes_keys_(settings_of(settings.queue).is_plain_fifo()),
      order_(settings_of(settings.queue).make_order ? settings_of(settings.queue).make_order() : nullptr),
      rate_(settings.rate ? std::make_unique<token_bucket>(*settings.rate, now) : nullptr),
      keys_(checked_limit(settings.limit_per_key.value_or(SIZE_MAX), "limit_per_key"),
            settings.queue_per_key.value_or(SIZE_MAX).value("queue_per_key")),
      lanes_(lanes) {
    if (!takes_keys_ && (settings.limit_per_key || settings.queue_per_key))
        throw_invalid_argument(settings.limit_per_key ? "limit_per_key" : "queue_per_key",
                               "needs a bounded or unbounded queue");
}

verdict slot_table::add(std::unique_ptr<limiter_entry> entry, task& t, job_host& host, offer_mode mode,
                        time_point now) {
    job* const j = job_in(t);
    key_state& key = takes_keys_ && j && j->details() ? keys_.get(j->details()->key) : keys_.empty_key();
    const bool starts = has_free_slot(now) && keys_.may_start(key);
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
        give_slot(added, take_slot(key, now));
    } else {
        added.is_in_order = order_ != nullptr;
        keys_.push(added);
        ++waiting_;
    }
    return v;
}

bool slot_table::add_with_slot(std::unique_ptr<limiter_entry> entry, task& t, job_host& host,
                               std::size_t lane) noexcept {
    if (job* j = job_in(t); j && !j->enter(host))
        return false;
    entry->sequence = accepted_++;
    give_slot(arrivals_.add(std::move(entry), t), reserved(lane));
    return true;
}

void slot_table::grant_next(time_point now) noexcept {
    BOOST_ASSERT(can_grant(now));
    auto& entry = order_ ? pop_order() : *keys_.next();
    unqueue(entry);
    give_slot(entry, take_slot(*entry.held.key, now));
}

bool slot_table::has_candidate_before(std::uint64_t sequence) noexcept {
    return keys_.next() && keys_.next()->sequence < sequence;
}

// The search starts after the lane that was chosen last, so that lanes with the same load take turns.
slot slot_table::take_slot(key_state& key, time_point now) noexcept {
    BOOST_ASSERT(has_free_slot(now));
    std::size_t fewest = next_lane_;
    for (std::size_t i = 1; i < lanes_.size(); ++i) {
        if (const std::size_t lane = (next_lane_ + i) % lanes_.size(); lanes_[lane].slots < lanes_[fewest].slots)
            fewest = lane;
    }
    next_lane_ = fewest + 1 == lanes_.size() ? 0 : fewest + 1;
    ++lanes_[fewest].slots;
    ++under_way_;
    keys_.started(key);
    if (rate_)
        rate_->take(now);
    return {&key, fewest};
}

void slot_table::release(slot held) noexcept {
    BOOST_ASSERT(under_way_ > 0 && lanes_[held.lane].slots > 0);
    --lanes_[held.lane].slots;
    --under_way_;
    keys_.ended(*held.key);
}

inline entry_line& slot_table::line_of(limiter_entry& entry) noexcept {
    const job* j = job_in(entry.work);
    return j && j->is_permit() ? ready_permits_ : lanes_[entry.held.lane].ready;
}

inline void slot_table::give_slot(limiter_entry& entry, slot held) noexcept {
    entry.held = held;
    entry.has_slot = true;
    line_of(entry).push_back(entry);
}

limiter_entry& slot_table::pop_order() noexcept {
    auto& entry = static_cast<limiter_entry&>(order_->pop());
    entry.is_in_order = false;
    return entry;
}

inline void slot_table::unqueue(limiter_entry& entry) noexcept {
    if (order_ && std::exchange(entry.is_in_order, false))
        order_->erase(entry);
    keys_.erase(entry);
    --waiting_;
}

limiter_entry* slot_table::victim(std::optional<std::string_view> key) noexcept {
    if (queued_facts* chosen = order_ && waiting_ > 0 ? order_->victim() : nullptr)
        return static_cast<limiter_entry*>(chosen);
    return key ? keys_.oldest_of(*key) : keys_.oldest_of_longest();
}

limiter_entry* slot_table::first_to_hand_back() noexcept {
    if (!order_ || waiting_ == 0)
        return oldest();
    for (lane_state& lane : lanes_) {
        if (!lane.ready.empty())
            return &lane.ready.front();
    }
    return &pop_order();
}

closure slot_table::begin(limiter_entry& entry) noexcept {
    BOOST_ASSERT(entry.has_slot);
    line_of(entry).erase(entry_line::s_iterator_to(entry));
    return arrivals_.remove(entry);
}

closure slot_table::remove(limiter_entry& entry) noexcept {
    if (entry.has_slot) {
        release(entry.held);
        return begin(entry);
    }
    unqueue(entry);
    keys_.forget_if_unused(*entry.held.key);
    return arrivals_.remove(entry);
}

} // namespace sluice::detail
