#pragma once

// Relacy behind an ordinary interface. Only shim/model.cpp includes Relacy itself, so its macros reach no other code.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <type_traits>

namespace model {

// A place in the source, for the history of a failed run. Clang 14 has no std::source_location.
struct site {
    static site caller(const char* function = __builtin_FUNCTION(), const char* file = __builtin_FILE(),
                       unsigned line = __builtin_LINE()) noexcept {
        return {function, file, line};
    }

    const char* function;
    const char* file;
    unsigned line;
};

// Registers a check. `body` is called once for each schedule. A check whose schedules are long has a `cost` above 1,
// and explores that many times fewer.
struct check {
    check(const char* name, void (*body)(), unsigned cost = 1);
};

inline constexpr std::size_t max_actors = 3;

// Runs each actor on a model thread of its own, and joins them.
void race(std::initializer_list<std::function<void()>> actors);
void expect(bool holds, site where = site::caller());
// A number below `limit`, fixed by the schedule's seed.
unsigned choose(unsigned limit);
// Lets the others run, and then ends this thread's stale reads: every spin must call it.
void yield(site where = site::caller());

// Room for one of Relacy's objects. It is in place, so that Relacy sees a use after the owner's destruction.
class opaque {
public:
    opaque() = default;
    opaque(const opaque&) = delete;
    opaque& operator=(const opaque&) = delete;

    alignas(void*) mutable std::byte bytes[64]{};
};

// Plain data. An access that does not happen after the last write, or a write that races with a read, fails the check.
class var {
public:
    explicit var(int value = 0);
    ~var();

    int get(site where = site::caller()) const;
    void set(int value, site where = site::caller());
    void increment(site where = site::caller()) { set(get(where) + 1, where); }

private:
    opaque impl_;
};

// What every atomic is made of.
class word {
public:
    enum class operation { exchange, add, subtract, bit_and, bit_or };

    // A constinit one is made before any schedule, and must not be used.
    constexpr explicit word(std::uint64_t value) {
        if (!std::is_constant_evaluated())
            create(value);
    }
    ~word();

    std::uint64_t load(std::memory_order order, site where) const;
    void store(std::uint64_t value, std::memory_order order, site where);
    std::uint64_t modify(operation op, std::uint64_t operand, std::memory_order order, site where);
    bool compare_exchange(std::uint64_t& expected, std::uint64_t desired, bool weak, std::memory_order order,
                          site where);

private:
    void create(std::uint64_t value);

    opaque impl_;
    bool exists_ = false;
};

class mutex {
public:
    mutex();
    ~mutex();

    void lock(site where = site::caller());
    void unlock(site where = site::caller());

private:
    friend class condition;
    opaque impl_;
};

// It wakes spuriously, and a timed wait may end at any step.
class condition {
public:
    condition();
    ~condition();

    // False if it timed out.
    bool wait(mutex& held, bool timed, site where);
    void notify_one(site where = site::caller());
    void notify_all(site where = site::caller());

private:
    opaque impl_;
};

} // namespace model
