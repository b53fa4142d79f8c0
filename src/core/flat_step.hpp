#pragma once

#include <memory>
#include <new>
#include <utility>

namespace sluice::detail {

// A step that may set off another, which sets off another, as the links of a long chain do. Past a small depth, a step
// is put off until the outermost one on the thread returns, so the stack stays shallow.
class flat_step {
public:
    // Calls take_step(), now or soon. The object must live until then, and not be run again meanwhile.
    void run_flat() noexcept {
        if (depth < deepest)
            run_now();
        else
            next_ = std::exchange(postponed, this);
    }

    // The same for a function, which needs memory only if it is put off. If there is none, it is called at once.
    template <class F>
    static void run(F f) noexcept {
        struct call final : flat_step {
            call(F& function, bool owns) noexcept : f(std::move(function)), owns_itself(owns) {}
            void take_step() noexcept override {
                const std::unique_ptr<call> self(owns_itself ? this : nullptr);
                f();
            }

            F f;
            const bool owns_itself;
        };
        if (depth < deepest)
            call(f, false).run_now();
        else if (call* const later = new (std::nothrow) call(f, true))
            later->run_flat();
        else
            f();
    }

protected:
    ~flat_step() = default;
    virtual void take_step() noexcept = 0;

private:
    void run_now() noexcept {
        ++depth;
        take_step();
        while (depth == 1 && postponed)
            std::exchange(postponed, postponed->next_)->take_step();
        --depth;
    }

    static constexpr unsigned deepest = 16;
    static inline constinit thread_local unsigned depth = 0;
    static inline constinit thread_local flat_step* postponed = nullptr;

    flat_step* next_ = nullptr;
};

} // namespace sluice::detail
