#include "time/timetable.hpp"

#include "core/prefetch.hpp"

#include <boost/assert.hpp>

#include <stdexcept>

namespace sluice::detail {

void timetable::fit(std::size_t entries) {
    BOOST_ASSERT(entries >= size_);
    if (entries >= timetable_entry::nowhere)
        throw std::length_error("sluice: too many deadlines and scheduled tasks");
    const std::size_t needed = (entries + offset + block_size - 1) / block_size;
    while (blocks_.size() < needed)
        blocks_.push_back(std::make_unique<block>());
    if (blocks_.size() > needed + 1)
        blocks_.pop_back();
}

void timetable::insert(timetable_entry& entry, time_point due) noexcept {
    BOOST_ASSERT(!entry.is_in_timetable() && size_ + offset < blocks_.size() * block_size);
    sift_up(size_++, {due, &entry});
}

// The last node fills the gap. It came from the bottom and nearly always belongs there, so the gap goes all the way
// down first.
void timetable::erase(timetable_entry& entry) noexcept {
    BOOST_ASSERT(entry.is_in_timetable());
    const std::size_t gap = find(entry);
    entry.index_ = timetable_entry::nowhere;
    if (gap != --size_)
        sift_up(sink_hole(gap), at(size_));
    if (size_ > 1) // the erase after next will move this one, and write to it
        prefetch_for_write(at(size_ - 2).entry);
}

std::size_t timetable::find(const timetable_entry& entry) const noexcept {
    std::size_t index = &first() == &entry ? 0 : entry.index_;
    for (; index >= size_ || at(index).entry != &entry; index = parent_of(index))
        BOOST_ASSERT(index > 0);
    return index;
}

void timetable::put(std::size_t index, node n) noexcept {
    at(index) = n;
    n.entry->index_ = static_cast<std::uint32_t>(index);
}

void timetable::sift_up(std::size_t hole, node n) noexcept {
    for (; hole > 0 && precedes(n, at(parent_of(hole))); hole = parent_of(hole))
        put(hole, at(parent_of(hole)));
    put(hole, n);
}

std::size_t timetable::sink_hole(std::size_t hole) noexcept {
    for (std::size_t child = arity * hole + 1; child < size_; child = arity * hole + 1) {
        // The next level will miss the cache, whichever child wins. It nearly always lies in one block.
        if (const std::size_t next = arity * child + 1; next < size_)
            prefetch_for_write(&at(next), arity * arity * sizeof(node));
        const node* const children = &at(child);
        // By arithmetic, since a branch on this would be mispredicted half the time.
        const auto lesser = [children](std::size_t a, std::size_t b) {
            return a + ((b - a) & -static_cast<std::size_t>(precedes(children[b], children[a])));
        };
        std::size_t least = 0;
        if (size_ - child >= arity) {
            static_assert(arity == 4);
            least = lesser(lesser(0, 1), lesser(2, 3));
        } else {
            for (std::size_t i = 1; i < size_ - child; ++i)
                least = lesser(least, i);
        }
        at(std::exchange(hole, child + least)) = children[least];
    }
    return hole;
}

} // namespace sluice::detail
