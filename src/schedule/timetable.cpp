#include "schedule/timetable.hpp"

#include "core/counter.hpp"

#include <algorithm>

namespace sluice::detail {
namespace {

constexpr std::size_t arity = 4;

} // namespace

void timetable::fit(std::size_t more) {
    const std::size_t entries = heap_.size() + more;
    if (entries <= heap_.capacity() && heap_.capacity() <= std::max<std::size_t>(8 * entries, 1024))
        return;
    if (entries >= nowhere)
        throw std::length_error("sluice: too many scheduled tasks");
    timetable resized;
    resized.heap_.reserve(entries + entries / 2);
    resized.slots_.reserve(resized.heap_.capacity());
    resized.heap_.assign(heap_.begin(), heap_.end());
    resized.blanks_ = blanks_;
    if (entries > heap_.capacity()) {
        resized.slots_.assign(slots_.begin(), slots_.end());
        resized.free_ = free_;
    } else { // the slots in use are scattered, so they are numbered afresh
        for (entry& e : resized.heap_) {
            const auto slot = static_cast<std::uint32_t>(resized.slots_.size());
            if (scheduled_job* j = job_of(e))
                j->slot = slot;
            resized.slots_.push_back(slots_[e.slot]);
            e.slot = slot;
        }
    }
    *this = std::move(resized);
}

void timetable::insert(scheduled_job& j) noexcept {
    if (free_ == nowhere) {
        j.slot = static_cast<std::uint32_t>(slots_.size());
        slots_.emplace_back();
    } else {
        j.slot = std::exchange(free_, static_cast<std::uint32_t>(slots_[free_]));
    }
    slots_[j.slot] = reinterpret_cast<std::uintptr_t>(&j);
    heap_.emplace_back();
    sift_up(heap_.size() - 1, {j.due.load(std::memory_order_relaxed).time_since_epoch().count(), j.slot});
}

void timetable::erase(scheduled_job& j) noexcept {
    const bool was_first = j.slot == heap_.front().slot;
    blank(j);
    if (blanks_ > 3 * size())
        return squeeze();
    if (!was_first)
        return;
    for (; !job_of(heap_.front()); --blanks_) {
        free_slot(heap_.front().slot);
        const entry last = heap_.back();
        heap_.pop_back();
        sift_down(last);
    }
    // What is likely to be run next, and where the one after it is.
    for (std::size_t offset = 0; offset < sizeof(scheduled_job) + cache_line; offset += cache_line)
        __builtin_prefetch(reinterpret_cast<const char*>(&first()) + offset);
    for (std::size_t child = 1; child <= arity && child < heap_.size(); ++child)
        __builtin_prefetch(&slots_[heap_[child].slot]);
}

std::uint64_t timetable::rank_of(const entry& e) const noexcept {
    const scheduled_job* j = job_of(e);
    return j ? j->rank : slots_[e.slot] / 2;
}

void timetable::blank(scheduled_job& j) noexcept {
    slots_[std::exchange(j.slot, nowhere)] = 2 * j.rank + 1;
    ++blanks_;
}

void timetable::free_slot(std::uint32_t slot) noexcept {
    slots_[slot] = std::exchange(free_, slot);
}

void timetable::squeeze() noexcept {
    std::size_t kept = 0;
    for (const entry e : heap_) { // it writes only to places that it has passed
        if (job_of(e))
            sift_up(kept++, e);
        else
            free_slot(e.slot);
    }
    heap_.resize(kept);
    blanks_ = 0;
}

void timetable::sift_up(std::size_t hole, entry e) noexcept {
    for (; hole > 0 && precedes(e, heap_[(hole - 1) / arity]); hole = (hole - 1) / arity)
        heap_[hole] = heap_[(hole - 1) / arity];
    heap_[hole] = e;
}

// `e` came from the bottom and nearly always belongs there, so the hole at the top goes all the way down first.
void timetable::sift_down(entry e) noexcept {
    // By arithmetic, since a branch on this would be mispredicted half the time.
    const auto earlier = [this](std::size_t a, std::size_t b) {
        return a + ((b - a) & -static_cast<std::size_t>(precedes(heap_[b], heap_[a])));
    };
    const std::size_t size = heap_.size();
    std::size_t hole = 0;
    for (std::size_t child = 1; child + arity <= size; child = arity * hole + 1) {
        // The next level will miss the cache, whichever child wins.
        for (std::size_t i = 0; i < arity * arity; i += arity + 1)
            __builtin_prefetch(&heap_[std::min(arity * child + 1 + i, size - 1)]);
        const std::size_t least = earlier(earlier(child, child + 1), earlier(child + 2, child + 3));
        heap_[std::exchange(hole, least)] = heap_[least];
    }
    if (std::size_t least = arity * hole + 1; least < size) {
        for (std::size_t other = least + 1; other < size; ++other)
            least = earlier(least, other);
        heap_[std::exchange(hole, least)] = heap_[least];
    }
    sift_up(hole, e);
}

} // namespace sluice::detail
