#pragma once

#include <sluice/limiter_options.hpp>

#include <cmath>

namespace sluice::detail {

// A limiter's rate, with no clock of its own.
//
// A start costs `per` nanoseconds of credit, and each nanosecond earns `starts`. Both are whole numbers, so a rate such
// as 3 a second does not drift.
//
// A timer is always a little late, and a full bucket would spill what it earns meanwhile. While a task is waiting for
// nothing but the rate, that is kept as arrears instead. What spills at any other time is taken off them again, so they
// outlast the moment between a caller's one acquire and its next, but not a pause.
class token_bucket {
public:
    // Throws std::invalid_argument naming the field that is wrong.
    token_bucket(const rate& settings, time_point now)
        : earning_(static_cast<amount>(at_least_one(settings.starts, "rate.starts"))),
          cost_(static_cast<amount>(settings.per.count())),
          most_(static_cast<amount>(at_least_one(settings.burst, "rate.burst")) * cost_), credit_(most_), at_(now) {
        if (settings.per.count() <= 0)
            throw_invalid_argument("rate.per", "must be above zero");
    }

    // When the next start is allowed. It may lie in the past.
    time_point ready_at() const noexcept {
        const amount wait = std::ceil(std::max<amount>(cost_ - credit_ - arrears_, 0) / earning_);
        return later(at_, duration(std::chrono::duration<amount, std::nano>(wait)));
    }

    void take(time_point now) noexcept {
        const amount earned = credit_ + static_cast<amount>(between(at_, now).count()) * earning_;
        const amount spilt = std::max<amount>(earned - most_, 0);
        const bool was_late = std::exchange(is_awaited_, false) && now > ready_at();
        arrears_ = std::clamp<amount>(was_late ? arrears_ + spilt : arrears_ - spilt, 0, longest_delay * earning_);
        const amount from_arrears = std::clamp<amount>(cost_ - earned, 0, arrears_);
        arrears_ -= from_arrears;
        credit_ = std::min(most_, earned) + from_arrears - cost_;
        at_ = now;
    }

    // Whether a task would start, but for the rate. It counts only from a time when the rate did hold one back.
    void set_awaited(bool has_candidate, time_point now) noexcept {
        is_awaited_ = has_candidate && (is_awaited_ || ready_at() > now);
    }

private:
    using amount = long double; // exact up to 2^64, and it cannot overflow

    static constexpr amount longest_delay = 20'000'000; // that is made up for, in nanoseconds

    amount earning_;
    amount cost_;
    amount most_;
    amount credit_; // as it stood at `at_`
    amount arrears_ = 0;
    time_point at_;
    bool is_awaited_ = false;
};

} // namespace sluice::detail
