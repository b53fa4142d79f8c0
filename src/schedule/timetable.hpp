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
//
// Most timers are cancelled, so erasing only blanks the entry, which touches no other job. The first entry is never
// blank, and the blanks are squeezed out when they are three quarters of the heap.
class timetable {
public:
    static constexpr std::uint32_t nowhere = UINT32_MAX;

    bool empty() const noexcept { return heap_.empty(); }
    std::size_t size() const noexcept { return heap_.size() - blanks_; }
    scheduled_job& first() const noexcept { return *heap_.front().job(); }
    time_point first_due() const noexcept { return heap_.front().due; }

    // Makes sure that `more` jobs fit, so that insert() cannot fail, and gives back what a burst has left over.
    void fit(std::size_t more);
    void insert(scheduled_job& j) noexcept;
    void erase(scheduled_job& j) noexcept;

    // Removes the jobs that match, and returns them chained through their links.
    template <class Predicate>
    scheduled_job* extract_if(Predicate matches) noexcept {
        scheduled_job* chain = nullptr;
        for (entry& e : heap_) {
            if (scheduled_job* j = e.job(); j && matches(*j)) {
                blank(*j);
                j->link = std::exchange(chain, j);
            }
        }
        squeeze();
        return chain;
    }

private:
    struct entry {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        scheduled_job* job() const noexcept { return word % 2 ? nullptr : reinterpret_cast<scheduled_job*>(word); }
        std::uint64_t rank() const noexcept { return job() ? job()->rank : word / 2; }
        bool operator<(const entry& e) const noexcept { return due != e.due ? due < e.due : rank() < e.rank(); }

        time_point due;
        std::uint64_t word; // the job's address; if odd, a blank that keeps the job's rank, and so its place
    };

    void blank(scheduled_job& j) noexcept;
    void squeeze() noexcept;
    void put(std::size_t at, const entry& e) noexcept;
    void sift_up(std::size_t hole, entry e) noexcept;
    void sift_down(std::size_t hole, entry e) noexcept;

    std::vector<entry> heap_;
    std::size_t blanks_ = 0;
};

} // namespace sluice::detail
