#pragma once

// What an executor asks of the engine behind it.

#include <sluice/detail/task_handle.hpp>

#include <boost/asio/execution_context.hpp>

#include <cstddef>
#include <cstdint>

namespace sluice::detail {

// What a pool makes of a task with a job, which it is about to queue like any other function.
SLUICE_DECL task hosted(engine& e, task t);

// Lets the tasks of a thread_pool run `j` themselves, rather than wait for it.
SLUICE_DECL void make_helpable(engine& pool, job& j);

// None of these refuses.
SLUICE_DECL void post(engine& e, task&& t);
SLUICE_DECL void defer(engine& e, task&& t);
SLUICE_DECL void dispatch(engine& e, task&& t);
SLUICE_DECL void run_blocking(engine& e, task&& t);

SLUICE_DECL bool is_worker(const engine& e) noexcept;
SLUICE_DECL std::size_t occupancy(const engine& e) noexcept;
SLUICE_DECL boost::asio::execution_context& context_of(engine& e) noexcept;

// An executor's compile-time properties.
inline constexpr unsigned always_blocks = 1;
inline constexpr unsigned tracks_work = 2;

// An engine and an executor's run-time properties in one word, so that a strand of it fits inside an any_io_executor.
class engine_ref {
public:
    enum flag : std::uintptr_t { never_blocks = 1, continuation = 2 };

    engine_ref() noexcept = default;
    explicit engine_ref(engine& e) noexcept : word_(reinterpret_cast<std::uintptr_t>(&e)) {}

    explicit operator bool() const noexcept { return word_ != 0; }
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    engine& operator*() const noexcept { return *reinterpret_cast<engine*>(word_ & ~std::uintptr_t{3}); }
    bool has(flag f) const noexcept { return (word_ & f) != 0; }

    engine_ref with(flag f, bool on) const noexcept {
        engine_ref result;
        result.word_ = on ? word_ | f : word_ & ~f;
        return result;
    }

    // Whether the two name one engine, whatever their flags.
    bool same_engine(engine_ref other) const noexcept { return (word_ ^ other.word_) <= 3; }
    friend bool operator==(engine_ref, engine_ref) noexcept = default;

private:
    std::uintptr_t word_ = 0;
};

// Every I/O operation ends one unit of outstanding work and most begin another, which would bounce the engine's count
// from core to core. So a worker keeps the units that it ends, spends them first, and gives the rest back before it
// sleeps. Until then the count is too high, which delays nothing that does not wait for this worker anyway.
struct spare_work {
    engine_ref pool = {}; // empty unless the thread is in a worker's loop, and then there are no units
    std::ptrdiff_t units = 0;
};

SLUICE_DECL extern constinit thread_local spare_work this_thread_spare_work;

// What is left of the two below when the thread has no unit to spend, or may keep none.
SLUICE_DECL void add_work(engine_ref e) noexcept;
SLUICE_DECL void remove_work(engine_ref e) noexcept;

// These two do nothing for an empty `e`.
BOOST_FORCEINLINE void work_started(engine_ref e) noexcept {
    if (!e.same_engine(this_thread_spare_work.pool) || --this_thread_spare_work.units < 0) [[unlikely]]
        add_work(e);
}

BOOST_FORCEINLINE void work_finished(engine_ref e) noexcept {
    if (!e)
        return;
    if (e.same_engine(this_thread_spare_work.pool)) [[likely]]
        ++this_thread_spare_work.units;
    else
        remove_work(e);
}

// An engine_ref that counts as outstanding work.
class tracked_ref : public engine_ref {
public:
    BOOST_FORCEINLINE tracked_ref(engine_ref e) noexcept : engine_ref(e) { work_started(e); }

    tracked_ref(const tracked_ref& other) noexcept : tracked_ref(static_cast<engine_ref>(other)) {}
    tracked_ref(tracked_ref&& other) noexcept : engine_ref(other) { static_cast<engine_ref&>(other) = {}; }

    tracked_ref& operator=(tracked_ref other) noexcept {
        std::swap<engine_ref>(*this, other);
        return *this;
    }

    BOOST_FORCEINLINE ~tracked_ref() { work_finished(*this); }
};

} // namespace sluice::detail
