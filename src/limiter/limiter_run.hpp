#pragma once

#include "admission/counters.hpp"
#include "limiter/key_queue.hpp"
#include "task/coroutine.hpp"

namespace sluice::detail {

class limiter_core;

// A task of a limiter from when it leaves the slot_table until it has ended: a function, a coroutine or a permit.
class limiter_run : public coroutine_observer, public boost::intrusive::list_base_hook<> {
public:
    // While one exists, the calling thread is inside a task of `core`.
    class inside {
    public:
        explicit inside(const limiter_core& core) noexcept : core_(&core), outer_(std::exchange(innermost, this)) {}
        inside(const inside&) = delete;
        ~inside() { innermost = outer_; }

        // How many tasks of `core` the calling thread is inside.
        static std::size_t count(const limiter_core& core) noexcept {
            std::size_t n = 0;
            for (const inside* i = innermost; i; i = i->outer_)
                n += i->core_ == &core;
            return n;
        }

    private:
        static inline constinit thread_local const inside* innermost = nullptr;

        const limiter_core* core_;
        const inside* outer_;
    };

    // What the limiter's lock guards. It is set as the task leaves the table.
    struct facts {
        job* task = nullptr; // null for a bare one
        slot held;
        time_point since; // when it began, on a limiter with timings
    };

    enum class stage : unsigned char {
        holds_slot,
        settling, // it has been counted and has given its slot back, but its future has yet to settle
        over
    };

    // With `keep`, it is not run by one of the limiter's batches, and must finish() by itself.
    limiter_run(limiter_core& core, std::shared_ptr<limiter_core> keep) noexcept
        : core_(&core), keep_(std::move(keep)) {}

    facts about;
    stage progress = stage::holds_slot;
    bool failed = false;
    std::optional<fate> skipped_for;

    limiter_core& core() const noexcept { return *core_; }

    void skipped(errc why) noexcept override;
    void returned(const run_result& result) noexcept override;
    void ended(run_result result) noexcept override;

private:
    std::unique_ptr<coroutine_observer> for_coroutine() override;
    boost::asio::any_io_executor executor() override { return {}; } // only a coroutine's own run is asked

    limiter_core* core_;
    std::shared_ptr<limiter_core> keep_;
};

} // namespace sluice::detail
