#include "time/timetable.hpp"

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
        const node* const children = &at(child);
        const node* const end = children + std::min(arity, size_ - child);
        const auto least = static_cast<std::size_t>(std::min_element(children, end, precedes) - children);
        at(std::exchange(hole, child + least)) = children[least];
    }
    return hole;
}

} // namespace sluice::detail
