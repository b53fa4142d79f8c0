#pragma once

#include <sluice/detail/timetable_entry.hpp>
#include <sluice/duration.hpp>

#include <array>
#include <bit>
#include <memory>
#include <vector>

namespace sluice::detail {

// The one store of deadlines: entries by due time, then by rank. It has no lock and no clock.
//
// It is a 4-ary heap, so inserting and erasing take logarithmic time at worst. An entry's node is at the index that the
// entry notes, or at an ancestor of that: telling each entry that rises would cost a cache miss for each level.
//
// The heap lies in blocks, so that growing never copies it. Boost.Heap's mutable heaps allocate for each element.
class timetable {
public:
    bool empty() const noexcept { return size_ == 0; }
    std::size_t size() const noexcept { return size_; }
    // Entry 0 is the first. The others are in no useful order.
    timetable_entry& entry_at(std::size_t index) const noexcept { return *at(index).entry; }
    timetable_entry& first() const noexcept { return entry_at(0); }
    time_point first_due() const noexcept { return empty() ? never : at(0).due; }

    // Makes room for `entries` in all, and gives back a block if that leaves several spare.
    void fit(std::size_t entries);
    // There must be room.
    void insert(timetable_entry& entry, time_point due) noexcept;
    void erase(timetable_entry& entry) noexcept;

private:
    struct node {
        time_point due;
        timetable_entry* entry;
    };

    static constexpr std::size_t arity = 4;
    static constexpr std::size_t block_size = 256;
    static constexpr std::size_t offset = arity - 1; // so that the children of a node share a cache line

    struct alignas(std::bit_ceil(arity * sizeof(node))) block {
        std::array<node, block_size> nodes;
    };

    static bool precedes(const node& a, const node& b) noexcept {
        return a.due != b.due ? a.due < b.due : a.entry->rank < b.entry->rank;
    }

    static std::size_t parent_of(std::size_t index) noexcept { return (index - 1) / arity; }

    node& at(std::size_t index) const noexcept {
        return blocks_[(index + offset) / block_size]->nodes[(index + offset) % block_size];
    }

    std::size_t find(const timetable_entry& entry) const noexcept;
    void put(std::size_t index, node n) noexcept;
    void sift_up(std::size_t hole, node n) noexcept;
    std::size_t sink_hole(std::size_t hole) noexcept;

    std::vector<std::unique_ptr<block>> blocks_;
    std::size_t size_ = 0;
};

} // namespace sluice::detail
