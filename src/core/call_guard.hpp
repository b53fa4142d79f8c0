#pragma once

#include "core/scope.hpp"

#include <sluice/detail/sync.hpp>

#include <cstdint>

namespace sluice::detail {

// Guards something that its owner may destroy while other threads use it, such as a user's hook or executor. Each use
// takes a pass. close() refuses further passes, and waits for those that other threads hold.
class call_guard {
public:
    class pass {
    public:
        explicit pass(call_guard& guard) noexcept
            : guard_(guard), here_(guard), is_valid_(guard.word_.fetch_add(one) % one == 0) {}
        pass(const pass&) = delete;
        ~pass() { guard_.word_.fetch_sub(one); }

        explicit operator bool() const noexcept { return is_valid_; }

    private:
        call_guard& guard_;
        const inside<call_guard> here_;
        const bool is_valid_;
    };

    void close() noexcept {
        const std::size_t own = inside<call_guard>::count(*this);
        word_.fetch_or(closed);
        for (unsigned round = 0; word_.load() / one != own; ++round)
            back_off(round);
    }

private:
    static constexpr std::uint32_t closed = 1;
    static constexpr std::uint32_t one = 2;

    std::atomic<std::uint32_t> word_{0}; // the number of passes, and whether it is closed
};

} // namespace sluice::detail
