#pragma once

#include "queue/arrival_list.hpp"

#include <boost/intrusive/set.hpp>

namespace sluice::detail {

struct key_state;

// One of a limiter's slots: whose it is, and on which of the limiter's executors.
struct slot {
    key_state* key = nullptr;
    std::size_t lane = 0;
};

// A task that a limiter has accepted, and that has not begun.
struct limiter_entry : task_node {
    using task_node::task_node;

    boost::intrusive::list_member_hook<plain_link> line_hook; // in its key's line, or once it has a slot, in its lane's
    slot held;                                                // only the key is set until it has a slot
    bool has_slot = false;
    bool is_in_order = false; // the table's task_order holds it
};

using entry_line = boost::intrusive::list<
    limiter_entry,
    boost::intrusive::member_hook<limiter_entry, decltype(limiter_entry::line_hook), &limiter_entry::line_hook>>;

struct key_state {
    entry_line waiting;
    std::size_t under_way = 0;
    boost::intrusive::list_member_hook<> by_turn;
};

// The tasks that have no key share a key_state that is not one of these.
struct named_key : key_state, recycled {
    using tree_hook = boost::intrusive::set_member_hook<boost::intrusive::optimize_size<true>>;

    std::string name;
    tree_hook by_name;
    tree_hook by_length;
};

// A FIFO for each key, and turns between the keys. It has no lock. A key exists only while it has a task.
class key_queue {
public:
    key_queue(std::size_t limit_per_key, std::size_t queue_per_key) noexcept
        : limit_per_key_(limit_per_key), queue_per_key_(queue_per_key) {}

    // Makes the key if it is new. The caller must give it a task, or call forget_if_unused().
    key_state& get(std::string_view name);
    void forget_if_unused(key_state& key) noexcept {
        if (&key != &no_key_ && key.waiting.empty() && key.under_way == 0)
            forget(static_cast<named_key&>(key));
    }
    key_state& no_key() noexcept { return no_key_; }

    bool may_start(const key_state& key) const noexcept { return &key == &no_key_ || key.under_way < limit_per_key_; }
    bool is_full(const key_state& key) const noexcept {
        return &key != &no_key_ && key.waiting.size() >= queue_per_key_;
    }

    void push(limiter_entry& entry) noexcept;
    void erase(limiter_entry& entry) noexcept;
    // The first task of the key whose turn it is; null if no key that may start one has any.
    limiter_entry* next() noexcept { return turns_.empty() ? nullptr : &turns_.front().waiting.front(); }
    // A task of `key` has got a slot, which uses up the key's turn; or it has given one back.
    void started(key_state& key) noexcept;
    void ended(key_state& key) noexcept;

    // The oldest task of the key `name`, or of the key that has the most. Null if there is none.
    limiter_entry* oldest_of(std::string_view name) noexcept;
    limiter_entry* oldest_of_longest() noexcept;

private:
    struct is_longer {
        bool operator()(const key_state& a, const key_state& b) const noexcept {
            return a.waiting.size() > b.waiting.size();
        }
    };
    using uncounted = boost::intrusive::constant_time_size<false>;
    struct name_of {
        using type = std::string_view;
        type operator()(const named_key& key) const noexcept { return key.name; }
    };

    template <named_key::tree_hook named_key::*Hook, class Order>
    using tree =
        boost::intrusive::multiset<named_key, boost::intrusive::member_hook<named_key, named_key::tree_hook, Hook>,
                                   Order, uncounted>;

    void update_turn(key_state& key) noexcept;
    void update_length(named_key& key) noexcept;
    void forget(named_key& key) noexcept;

    const std::size_t limit_per_key_;
    const std::size_t queue_per_key_;
    key_state no_key_; // in neither `names_` nor `lengths_`
    // Names are clients' text. In a balanced tree, no choice of them can make a lookup slow.
    tree<&named_key::by_name, boost::intrusive::key_of_value<name_of>> names_;
    tree<&named_key::by_length, boost::intrusive::compare<is_longer>> lengths_;
    boost::intrusive::list<
        key_state, boost::intrusive::member_hook<key_state, boost::intrusive::list_member_hook<>, &key_state::by_turn>,
        uncounted>
        turns_; // the keys that have a task waiting, and may start it
};

// These are on the path of every task.

inline void key_queue::push(limiter_entry& entry) noexcept {
    key_state& key = *entry.held.key;
    key.waiting.push_back(entry);
    update_turn(key);
    if (&key != &no_key_)
        update_length(static_cast<named_key&>(key));
}

inline void key_queue::erase(limiter_entry& entry) noexcept {
    key_state& key = *entry.held.key;
    key.waiting.erase(key.waiting.iterator_to(entry));
    update_turn(key);
    if (&key != &no_key_)
        update_length(static_cast<named_key&>(key));
}

inline void key_queue::started(key_state& key) noexcept {
    ++key.under_way;
    if (key.by_turn.is_linked() && &key != &turns_.back())
        turns_.erase(turns_.iterator_to(key));
    update_turn(key);
}

inline void key_queue::ended(key_state& key) noexcept {
    BOOST_ASSERT(key.under_way > 0);
    --key.under_way;
    update_turn(key);
    forget_if_unused(key);
}

BOOST_FORCEINLINE void key_queue::update_turn(key_state& key) noexcept {
    const bool wants_turn = !key.waiting.empty() && may_start(key);
    if (wants_turn && !key.by_turn.is_linked())
        turns_.push_back(key);
    else if (!wants_turn && key.by_turn.is_linked())
        turns_.erase(turns_.iterator_to(key));
}

} // namespace sluice::detail
