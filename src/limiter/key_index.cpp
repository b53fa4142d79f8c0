#include "limiter/key_index.hpp"


#include <new>

namespace sluice::detail {
namespace {

constexpr std::size_t trees = 262'144; // 6 MB, which is about what `spread_at` keys and their tasks take
constexpr std::size_t spread_at = 16'384;
constexpr std::size_t gather_at = 4096;

std::size_t hash_of(std::string_view name) noexcept {
    return std::hash<std::string_view>()(name);
}

} // namespace

key_index::tree& key_index::tree_for(std::size_t hash) noexcept {
    return many_ ? many_[hash % trees] : few_;
}

void key_index::redistribute(tree& from) noexcept {
    from.clear_and_dispose([this](node* key) { tree_for(key->hash).insert(*key); });
}

key_index::node* key_index::find(std::string_view name) noexcept {
    const lookup wanted(hash_of(name), name);
    tree& candidates = tree_for(wanted.first);
    const auto found = candidates.find(wanted);
    return found == candidates.end() ? nullptr : &*found;
}

void key_index::insert(node& key) noexcept {
    key.hash = hash_of(key.name);
    tree_for(key.hash).insert(key);
    if (++size_ == spread_at && !many_) {
        many_.reset(new (std::nothrow) tree[trees]); // without the memory, one tree will do
        if (many_)
            redistribute(few_);
    }
}

void key_index::erase(node& key) noexcept {
    tree_for(key.hash).erase(tree::s_iterator_to(key));
    if (--size_ == gather_at && many_) {
        const auto old = std::move(many_);
        for (std::size_t i = 0; i < trees; ++i)
            redistribute(old[i]);
    }
}

} // namespace sluice::detail
