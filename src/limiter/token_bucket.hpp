#pragma once

#include <sluice/limiter_options.hpp>

#include <cmath>

namespace sluice::detail {

// A limiter's rate, with no clock of its own.
//
// A start costs `per` nanoseconds of credit, and each nanosecond earns `starts`. Both are whole numbers, so a rate such
// as 3 a second does not drift.
class token_bucket {
public:
    // Throws std::invalid_argument naming the field that is wrong.
    token_bucket(const rate& settings, time_point now)
        : earning_(at_least_one(settings.starts, "rate.starts")), cost_(static_cast<amount>(settings.per.count())),
          most_(at_least_one(settings.burst, "rate.burst") * cost_), credit_(most_), at_(now) {
        if (settings.per.count() <= 0)
            throw_invalid_argument("rate.per", "must be above zero");
    }

    // When the next start is allowed. It may lie in the past.
    time_point ready_at() const noexcept {
        const amount wait = std::ceil(std::max<amount>(cost_ - credit_, 0) / earning_);
        return later(at_, duration(std::chrono::duration<amount, std::nano>(wait)));
    }

    void take(time_point now) noexcept {
        credit_ = std::min(most_, credit_ + static_cast<amount>(between(at_, now).count()) * earning_) - cost_;
        at_ = now;
    }

private:
    using amount = long double; // exact up to 2^64, and it cannot overflow

    static amount at_least_one(count n, const char* setting) {
        if (n.value(setting) == 0)
            throw_invalid_argument(setting, "must be at least 1");
        return static_cast<amount>(n.value());
    }

    amount earning_;
    amount cost_;
    amount most_;
    amount credit_; // as it stood at `at_`
    time_point at_;
};

} // namespace sluice::detail
