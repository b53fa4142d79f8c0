#pragma once

#include <sluice/detail/scheduled_job.hpp>

#include <vector>

namespace sluice::detail {

// The scheduling rules, free of threads and clocks.

// What the run that was due at `due`, and starts at `now`, counts as: the time from which the next is reckoned.
constexpr time_point nominal_time(const rhythm& beat, time_point due, time_point now) noexcept {
    if (beat.counts == rhythm::kind::from_start)
        return now;
    if (beat.counts == rhythm::kind::from_due && beat.options.missed == missed::skip)
        return now - between(due, now) % beat.period;
    return due;
}

constexpr time_point next_due(const rhythm& beat, time_point nominal, time_point ended) noexcept {
    return later(beat.counts == rhythm::kind::from_end ? ended : nominal, beat.period);
}

// Jobs by due time, then by rank. It is a 4-ary heap whose jobs know their positions: Boost.Heap's mutable heaps add a
// list node to each, and follow a pointer for every comparison.
class timetable {
public:
    static constexpr std::uint32_t nowhere = UINT32_MAX;

    bool empty() const noexcept { return heap_.empty(); }
    std::size_t size() const noexcept { return heap_.size(); }
    scheduled_job& first() const noexcept { return *heap_.front().job; }
    time_point first_due() const noexcept { return heap_.front().due; }

    // Makes sure that `entries` fit, so that insert() cannot fail, and gives back what a burst has left over.
    void fit(std::size_t entries);
    void insert(scheduled_job& j) noexcept;
    void erase(scheduled_job& j) noexcept;

    // Removes the jobs that match, and returns them chained through their links.
    template <class Predicate>
    scheduled_job* extract_if(Predicate matches) noexcept {
        scheduled_job* chain = nullptr;
        const std::size_t before = heap_.size();
        std::size_t kept = 0;
        for (std::size_t i = 0; i < before; ++i) {
            const entry e = heap_[i];
            if (matches(*e.job)) {
                e.job->position = nowhere;
                e.job->link = std::exchange(chain, e.job);
            } else {
                sift_up(kept++, e);
            }
        }
        heap_.resize(kept);
        return chain;
    }

private:
    struct entry {
        time_point due;
        scheduled_job* job;

        bool operator<(const entry& other) const noexcept {
            return due != other.due ? due < other.due : job->rank < other.job->rank;
        }
    };

    void put(std::size_t at, const entry& e) noexcept;
    void sift_up(std::size_t hole, entry e) noexcept;
    void sift_down(std::size_t hole, entry e) noexcept;

    std::vector<entry> heap_;
};

} // namespace sluice::detail
