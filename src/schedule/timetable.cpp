#include "schedule/timetable.hpp"

#include "core/counter.hpp"

#include <algorithm>

namespace sluice::detail {
namespace {

constexpr std::size_t arity = 4;

// By arithmetic, since a branch on this would be mispredicted half the time.
template <class Entry>
const Entry* earlier(const Entry* a, const Entry* b) noexcept {
    return a + ((b - a) & -static_cast<std::ptrdiff_t>(*b < *a));
}

} // namespace

void timetable::fit(std::size_t more) {
    const std::size_t entries = heap_.size() + more;
    if (entries <= heap_.capacity() && heap_.capacity() <= std::max<std::size_t>(8 * entries, 1024))
        return;
    if (entries >= nowhere)
        throw std::length_error("sluice: too many scheduled tasks");
    std::vector<entry> resized;
    resized.reserve(entries + entries / 2);
    resized.assign(heap_.begin(), heap_.end());
    heap_.swap(resized);
}

void timetable::insert(scheduled_job& j) noexcept {
    heap_.emplace_back();
    sift_up(heap_.size() - 1, {j.due.load(std::memory_order_relaxed), reinterpret_cast<std::uintptr_t>(&j)});
}

void timetable::erase(scheduled_job& j) noexcept {
    const bool was_first = j.position == 0;
    blank(j);
    if (blanks_ > 3 * size())
        return squeeze();
    if (!was_first)
        return;
    for (; !heap_.front().job(); --blanks_) {
        const entry last = heap_.back();
        heap_.pop_back();
        sift_down(0, last);
    }
    for (std::size_t offset = 0; offset < sizeof(scheduled_job) + cache_line; offset += cache_line)
        __builtin_prefetch(reinterpret_cast<const char*>(&first()) + offset); // it is likely to be run next
}

void timetable::blank(scheduled_job& j) noexcept {
    heap_[std::exchange(j.position, nowhere)].word = 2 * j.rank + 1;
    ++blanks_;
}

void timetable::squeeze() noexcept {
    std::size_t kept = 0;
    for (const entry e : heap_) { // it writes only to places that it has passed
        if (e.job())
            sift_up(kept++, e);
    }
    heap_.resize(kept);
    blanks_ = 0;
}

void timetable::put(std::size_t at, const entry& e) noexcept {
    heap_[at] = e;
    if (scheduled_job* j = e.job())
        j->position = static_cast<std::uint32_t>(at);
}

void timetable::sift_up(std::size_t hole, entry e) noexcept {
    for (; hole > 0 && e < heap_[(hole - 1) / arity]; hole = (hole - 1) / arity)
        put(hole, heap_[(hole - 1) / arity]);
    put(hole, e);
}

void timetable::sift_down(std::size_t hole, entry e) noexcept {
    for (std::size_t child = arity * hole + 1; child < heap_.size(); child = arity * hole + 1) {
        // The next level will miss the cache, whichever child wins.
        for (std::size_t c = 0, below = arity * child + 1; c <= arity && below + c * arity < heap_.size(); ++c)
            __builtin_prefetch(&heap_[below + c * arity]);
        const entry* least = &heap_[child];
        if (child + arity <= heap_.size())
            least = earlier(earlier(least, least + 1), earlier(least + 2, least + 3));
        else
            least = std::min_element(least, least + (heap_.size() - child));
        if (!(*least < e))
            break;
        put(hole, *least);
        hole = static_cast<std::size_t>(least - heap_.data());
    }
    put(hole, e);
}

} // namespace sluice::detail
