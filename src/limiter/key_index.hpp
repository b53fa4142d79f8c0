#pragma once

#include <boost/intrusive/set.hpp>

#include <memory>
#include <string>

namespace sluice::detail {

// Finds keys by their names. It owns none, and has no lock.
//
// Names are clients' text, so they are kept in balanced trees, where no choice of them can make a lookup slow. A deep
// tree misses the cache at each level, so a large number are spread over many trees by their hashes. That happens at
// one size only, so no call moves more than that many.
class key_index {
public:
    using tree_hook = boost::intrusive::set_member_hook<boost::intrusive::optimize_size<true>>;

    struct node {
        std::size_t hash = 0;
        tree_hook by_name;
        std::string name;
    };

    // Null if there is none.
    node* find(std::string_view name) noexcept;
    // No key may have its name yet.
    void insert(node& key) noexcept;
    void erase(node& key) noexcept;

private:
    using lookup = std::pair<std::size_t, std::string_view>; // most comparisons end at the hash

    struct lookup_of {
        using type = lookup;
        lookup operator()(const node& key) const noexcept { return {key.hash, key.name}; }
    };
    using tree = boost::intrusive::multiset<node, boost::intrusive::member_hook<node, tree_hook, &node::by_name>,
                                            boost::intrusive::key_of_value<lookup_of>,
                                            boost::intrusive::constant_time_size<false>>;

    tree& tree_for(std::size_t hash) noexcept;
    void redistribute(tree& from) noexcept;

    tree few_;
    std::unique_ptr<tree[]> many_; // while there are any, `few_` is empty
    std::size_t size_ = 0;
};

} // namespace sluice::detail
