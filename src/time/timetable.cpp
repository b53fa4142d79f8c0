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
    BOOST_ASSERT(entry.is_in_timetable() && at(entry.index_).entry == &entry);
    const std::size_t gap = std::exchange(entry.index_, timetable_entry::nowhere);
    if (gap != --size_)
        sift_up(sink_hole(gap), at(size_));
}

void timetable::put(std::size_t index, node n) noexcept {
    at(index) = n;
    n.entry->index_ = static_cast<std::uint32_t>(index);
}

void timetable::sift_up(std::size_t hole, node n) noexcept {
    for (; hole > 0 && precedes(n, at((hole - 1) / arity)); hole = (hole - 1) / arity)
        put(hole, at((hole - 1) / arity));
    put(hole, n);
}

std::size_t timetable::sink_hole(std::size_t hole) noexcept {
    for (std::size_t child = arity * hole + 1; child < size_; child = arity * hole + 1) {
        // The next level will miss the cache, whichever child wins.
        for (std::size_t i = 0, next = arity * child + 1; i < arity && next < size_; ++i, next += arity)
            __builtin_prefetch(&at(next));
        const node* const children = &at(child);
        std::size_t least = 0;
        // By arithmetic, since a branch on this would be mispredicted half the time.
        for (std::size_t i = 1; i < std::min(arity, size_ - child); ++i)
            least += (i - least) & -static_cast<std::size_t>(precedes(children[i], children[least]));
        put(std::exchange(hole, child + least), children[least]);
    }
    return hole;
}

} // namespace sluice::detail
