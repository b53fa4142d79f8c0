#include "schedule/timetable.hpp"

#include <algorithm>

namespace sluice::detail {
namespace {

constexpr std::size_t arity = 4;

} // namespace

void timetable::fit(std::size_t entries) {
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
    sift_up(heap_.size() - 1, {j.due.load(std::memory_order_relaxed), &j});
}

void timetable::erase(scheduled_job& j) noexcept {
    const std::size_t hole = std::exchange(j.position, nowhere);
    const entry last = heap_.back();
    heap_.pop_back();
    if (hole == heap_.size())
        return;
    if (hole > 0 && last < heap_[(hole - 1) / arity])
        sift_up(hole, last);
    else
        sift_down(hole, last);
}

void timetable::put(std::size_t at, const entry& e) noexcept {
    heap_[at] = e;
    e.job->position = static_cast<std::uint32_t>(at);
}

void timetable::sift_up(std::size_t hole, entry e) noexcept {
    for (; hole > 0 && e < heap_[(hole - 1) / arity]; hole = (hole - 1) / arity)
        put(hole, heap_[(hole - 1) / arity]);
    put(hole, e);
}

void timetable::sift_down(std::size_t hole, entry e) noexcept {
    for (std::size_t child = arity * hole + 1; child < heap_.size(); child = arity * hole + 1) {
        const entry* least = std::min_element(&heap_[child], heap_.data() + std::min(child + arity, heap_.size()));
        if (!(*least < e))
            break;
        put(hole, *least);
        hole = static_cast<std::size_t>(least - heap_.data());
    }
    put(hole, e);
}

} // namespace sluice::detail
