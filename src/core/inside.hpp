#pragma once

#include <cstddef>
#include <utility>

namespace sluice::detail {

// While one exists, the calling thread is inside some call of `place`. They nest.
template <class Place>
class inside {
public:
    explicit inside(const Place& place) noexcept : place_(&place), outer_(std::exchange(innermost, this)) {}
    inside(const inside&) = delete;
    ~inside() { innermost = outer_; }

    // How many times over the calling thread is inside `place`.
    static std::size_t count(const Place& place) noexcept {
        std::size_t n = 0;
        for (const inside* i = innermost; i; i = i->outer_)
            n += i->place_ == &place;
        return n;
    }

private:
    static inline constinit thread_local const inside* innermost = nullptr;

    const Place* const place_;
    const inside* const outer_;
};

} // namespace sluice::detail
