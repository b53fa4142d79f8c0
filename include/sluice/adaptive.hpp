#pragma once

/// \file
/// A limit that finds itself.

#include <sluice/count.hpp>

#include <optional>

namespace sluice {

/// A value for limiter_options::limit. The limit then follows the most work that whatever is behind the tasks can take
/// without queueing. It learns that from how long tasks and permits hold their places. Several limiters may share
/// one backend, in one process or in many: they back off together when its latency rises.
struct adaptive {
    count min = 1;    ///< The limit is never lower.
    count max = 1000; ///< Nor higher.
};

/// The type of limiter_options::limit: a number, or sluice::adaptive.
class fixed_or_adaptive : public count {
public:
    using count::count;

    /// A limit of `places`.
    constexpr fixed_or_adaptive(count places) noexcept : count(places) {}

    /// A limit within `bounds`. As a number, it is their `max`.
    constexpr fixed_or_adaptive(sluice::adaptive bounds) noexcept : count(bounds.max), bounds_(bounds) {}

    /// \cond
    friend const std::optional<sluice::adaptive>& bounds_of(const fixed_or_adaptive& limit) noexcept {
        return limit.bounds_;
    }
    /// \endcond

private:
    std::optional<sluice::adaptive> bounds_;
};

} // namespace sluice
