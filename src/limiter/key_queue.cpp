#include "limiter/key_queue.hpp"

namespace sluice::detail {

key_state& key_queue::get(std::string_view name) {
    if (name.empty())
        return empty_key_;
    const lookup wanted = lookup_for(name);
    decltype(names_)::insert_commit_data position;
    if (const auto [found, is_new] = names_.insert_check(wanted, position); !is_new)
        return *found;
    auto fresh = std::make_unique<named_key>();
    fresh->hash = wanted.first;
    fresh->name = name;
    return *names_.insert_commit(*fresh.release(), position);
}

void key_queue::forget(named_key& key) noexcept {
    names_.erase_and_dispose(names_.iterator_to(key), std::default_delete<named_key>());
}

void key_queue::push(limiter_entry& entry) noexcept {
    key_state& key = *entry.held.key;
    key.waiting.push_back(entry);
    update_turn(key);
    if (&key != &empty_key_)
        update_length(static_cast<named_key&>(key));
}

void key_queue::erase(limiter_entry& entry) noexcept {
    key_state& key = *entry.held.key;
    key.waiting.erase(key.waiting.iterator_to(entry));
    update_turn(key);
    if (&key != &empty_key_)
        update_length(static_cast<named_key&>(key));
}

void key_queue::started(key_state& key) noexcept {
    ++key.under_way;
    if (key.by_turn.is_linked())
        turns_.erase(turns_.iterator_to(key));
    update_turn(key);
}

void key_queue::ended(key_state& key) noexcept {
    BOOST_ASSERT(key.under_way > 0);
    --key.under_way;
    update_turn(key);
    forget_if_unused(key);
}

void key_queue::update_turn(key_state& key) noexcept {
    const bool wants_turn = !key.waiting.empty() && may_start(key);
    if (wants_turn && !key.by_turn.is_linked())
        turns_.push_back(key);
    else if (!wants_turn && key.by_turn.is_linked())
        turns_.erase(turns_.iterator_to(key));
}

// Of keys with the same length, the one that has had it longest comes first.
void key_queue::update_length(named_key& key) noexcept {
    if (key.by_length.is_linked())
        lengths_.erase(lengths_.iterator_to(key));
    if (!key.waiting.empty())
        lengths_.insert(lengths_.end(), key); // the hint is right for a key with one task, which most have
}

limiter_entry* key_queue::oldest_of(std::string_view name) noexcept {
    const auto found = names_.find(lookup_for(name));
    return found == names_.end() || found->waiting.empty() ? nullptr : &found->waiting.front();
}

limiter_entry* key_queue::oldest_of_longest() noexcept {
    const auto rank = [](const key_state& key) {
        return std::pair(key.waiting.size(), key.waiting.empty() ? 0 : ~key.waiting.front().sequence);
    };
    key_state& longest = lengths_.empty() || rank(empty_key_) > rank(*lengths_.begin())
                             ? empty_key_
                             : static_cast<key_state&>(*lengths_.begin());
    return longest.waiting.empty() ? nullptr : &longest.waiting.front();
}

} // namespace sluice::detail
