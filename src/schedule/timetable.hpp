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

// Jobs by due time, then by rank: a 4-ary heap of small entries, each naming a slot that points to its job.
//
// Boost.Heap's mutable heaps tell every element where it has moved, which costs a cache miss per level. Here a job
// knows only its slot, and erasing blanks that. The first entry is never blank, and the blanks are squeezed out when
// they are three quarters of the heap.
class timetable {
public:
    static constexpr std::uint32_t nowhere = UINT32_MAX;

    bool empty() const noexcept { return heap_.empty(); }
    std::size_t size() const noexcept { return heap_.size() - blanks_; }
    scheduled_job& first() const noexcept { return *job_of(heap_.front()); }
    time_point first_due() const noexcept { return time_point(clock::duration(heap_.front().ticks())); }

    // Makes sure that `more` jobs fit, so that insert() cannot fail, and gives back what a burst has left over.
    void fit(std::size_t more);
    void insert(scheduled_job& j) noexcept;
    void erase(scheduled_job& j) noexcept;

    // Removes the jobs that match, and returns them chained through their links.
    template <class Predicate>
    scheduled_job* extract_if(Predicate matches) noexcept {
        scheduled_job* chain = nullptr;
        for (const entry& e : heap_) {
            if (scheduled_job* j = job_of(e); j && matches(*j)) {
                blank(*j);
                j->link = std::exchange(chain, j);
            }
        }
        squeeze();
        return chain;
    }

private:
    struct [[gnu::packed]] entry {
        clock::rep ticks() const noexcept { return due; }

        clock::rep due;
        std::uint32_t slot;
    };

    scheduled_job* job_of(const entry& e) const noexcept {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        return slots_[e.slot] % 2 ? nullptr : reinterpret_cast<scheduled_job*>(slots_[e.slot]);
    }

    bool precedes(const entry& a, const entry& b) const noexcept {
        return a.due != b.due ? a.due < b.due : rank_of(a) < rank_of(b);
    }

    std::uint64_t rank_of(const entry& e) const noexcept;
    void blank(scheduled_job& j) noexcept;
    void free_slot(std::uint32_t slot) noexcept;
    void squeeze() noexcept;
    void sift_up(std::size_t hole, entry e) noexcept;
    void sift_down(entry e) noexcept;

    std::vector<entry> heap_;
    // A job's address; if odd, a blank that keeps the job's rank, and so its place; if no entry names it, the next
    // free.
    std::vector<std::uint64_t> slots_;
    std::uint32_t free_ = nowhere;
    std::size_t blanks_ = 0;
};

} // namespace sluice::detail
