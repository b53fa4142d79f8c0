#include "limiter/key_queue.hpp"

namespace sluice::detail {

key_state& key_queue::get(std::string_view name) {
    if (key_index::node* found = names_.find(name))
        return static_cast<named_key&>(*found);
    auto fresh = std::make_unique<named_key>();
    fresh->name = name;
    names_.insert(*fresh);
    return *fresh.release();
}

void key_queue::forget(named_key& key) noexcept {
    names_.erase(key);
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
    auto* const found = static_cast<named_key*>(names_.find(name));
    return !found || found->waiting.empty() ? nullptr : &found->waiting.front();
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
