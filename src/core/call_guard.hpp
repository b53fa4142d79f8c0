#pragma once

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
            : guard_(guard), outer_(std::exchange(innermost, this)), is_valid_(guard.word_.fetch_add(one) % one == 0) {}
        pass(const pass&) = delete;

        ~pass() {
            innermost = outer_;
            guard_.word_.fetch_sub(one);
        }

        explicit operator bool() const noexcept { return is_valid_; }

    private:
        friend call_guard;
        static inline constinit thread_local const pass* innermost = nullptr;

        call_guard& guard_;
        const pass* const outer_;
        const bool is_valid_;
    };

    void close() noexcept {
        std::uint32_t own = 0;
        for (const pass* p = pass::innermost; p; p = p->outer_)
            own += &p->guard_ == this;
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
