#pragma once

#include <utility>

namespace sluice::detail {

// A step that may set off another, which sets off another, as the links of a long chain do. Past a small depth, a step
// is put off until the outermost one on the thread returns, so the stack stays shallow.
class flat_step {
public:
    // Calls take_step(), now or soon. The object must live until then, and not be run again meanwhile.
    void run_flat() noexcept {
        if (depth == deepest) {
            next_ = std::exchange(postponed, this);
            return;
        }
        ++depth;
        take_step();
        while (depth == 1 && postponed)
            std::exchange(postponed, postponed->next_)->take_step();
        --depth;
    }

protected:
    ~flat_step() = default;
    virtual void take_step() noexcept = 0;

private:
    static constexpr unsigned deepest = 16;
    static inline constinit thread_local unsigned depth = 0;
    static inline constinit thread_local flat_step* postponed = nullptr;

    flat_step* next_ = nullptr;
};

} // namespace sluice::detail
