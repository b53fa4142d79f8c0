#include "limiter/key_queue.hpp"

namespace sluice::detail {

key_state& key_queue::get(std::string_view name) {
    const auto next = names_.lower_bound(name);
    if (next != names_.end() && next->name == name)
        return *next;
    auto fresh = std::make_unique<named_key>();
    fresh->name = name;
    names_.insert_before(next, *fresh);
    return *fresh.release();
}

void key_queue::forget(named_key& key) noexcept {
    names_.erase(names_.iterator_to(key));
    delete &key;
}

// Of keys with the same length, the one that has had it longest comes first.
void key_queue::update_length(named_key& key) noexcept {
    if (key.by_length.is_linked())
        lengths_.erase(lengths_.iterator_to(key));
    if (!key.waiting.empty())
        lengths_.insert(lengths_.end(), key); // the hint is right for a key with one task, which most have
}

limiter_entry* key_queue::oldest_of(std::string_view name) noexcept {
    const auto found = names_.find(name);
    return found == names_.end() || found->waiting.empty() ? nullptr : &found->waiting.front();
}

limiter_entry* key_queue::oldest_of_longest() noexcept {
    const auto rank = [](const key_state& key) {
        return std::pair(key.waiting.size(), key.waiting.empty() ? 0 : ~key.waiting.front().sequence);
    };
    key_state& longest = lengths_.empty() || rank(no_key_) > rank(*lengths_.begin())
                             ? no_key_
                             : static_cast<key_state&>(*lengths_.begin());
    return longest.waiting.empty() ? nullptr : &longest.waiting.front();
}

} // namespace sluice::detail
