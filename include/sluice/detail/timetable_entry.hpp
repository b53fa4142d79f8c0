#pragma once

#include <cstdint>

namespace sluice::detail {

// What a timetable keeps in each thing that it holds. Whatever guards the timetable guards this.
class timetable_entry {
public:
    bool is_in_timetable() const noexcept { return index_ != nowhere; }

    std::uint64_t rank = 0; // of two entries due at the same time, the lower goes first

private:
    friend class timetable;
    static constexpr std::uint32_t nowhere = UINT32_MAX;

    std::uint32_t index_ = nowhere;
};

} // namespace sluice::detail
