#pragma once

// Replaces include/sluice/detail/sync.hpp with the same names over the model's primitives.

#include "model.hpp"

#include <sluice/detail/config.hpp>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <thread>
#include <type_traits>

namespace sluice::detail {

template <class T>
class atomic {
    using order = std::memory_order;
    using site = model::site;
    using operation = model::word::operation;

public:
    constexpr atomic(T value = T()) : word_(encode(value)) {}

    operator T() const { return load(); }
    T operator++() { return fetch_add(1) + 1; }
    T operator--() { return fetch_sub(1) - 1; }

    T load(order o = order::seq_cst, site s = site::caller()) const { return decode(word_.load(o, s)); }
    void store(T v, order o = order::seq_cst, site s = site::caller()) { word_.store(encode(v), o, s); }

    T exchange(T v, order o = order::seq_cst, site s = site::caller()) { return modify(operation::exchange, v, o, s); }
    T fetch_add(T v, order o = order::seq_cst, site s = site::caller()) { return modify(operation::add, v, o, s); }
    T fetch_sub(T v, order o = order::seq_cst, site s = site::caller()) { return modify(operation::subtract, v, o, s); }
    T fetch_and(T v, order o = order::seq_cst, site s = site::caller()) { return modify(operation::bit_and, v, o, s); }
    T fetch_or(T v, order o = order::seq_cst, site s = site::caller()) { return modify(operation::bit_or, v, o, s); }

    bool compare_exchange_weak(T& expected, T desired, order o = order::seq_cst, site s = site::caller()) {
        return compare_exchange(expected, desired, true, o, s);
    }

    bool compare_exchange_strong(T& expected, T desired, order o = order::seq_cst, site s = site::caller()) {
        return compare_exchange(expected, desired, false, o, s);
    }

private:
    static constexpr std::uint64_t encode(T value) noexcept {
        if constexpr (std::is_pointer_v<T>)
            return reinterpret_cast<std::uintptr_t>(value);
        else
            return static_cast<std::uint64_t>(value);
    }

    static T decode(std::uint64_t bits) noexcept {
        if constexpr (std::is_pointer_v<T>)
            return reinterpret_cast<T>(static_cast<std::uintptr_t>(bits)); // NOLINT(performance-no-int-to-ptr)
        else
            return static_cast<T>(bits);
    }

    T modify(operation op, T operand, order o, site s) { return decode(word_.modify(op, encode(operand), o, s)); }

    bool compare_exchange(T& expected, T desired, bool weak, order o, site s) {
        std::uint64_t seen = encode(expected);
        const bool exchanged = word_.compare_exchange(seen, encode(desired), weak, o, s);
        expected = decode(seen);
        return exchanged;
    }

    model::word word_;
};

using mutex = model::mutex;

// A deadline only says that the wait may time out.
class condition_variable : private model::condition {
    using lock_type = std::unique_lock<mutex>;
    using deadline = std::chrono::steady_clock::time_point;
    using site = model::site;

public:
    using condition::notify_all;
    using condition::notify_one;

    void wait(lock_type& lock, site s = site::caller()) { condition::wait(*lock.mutex(), false, s); }

    template <class Predicate>
    void wait(lock_type& lock, Predicate ready, site s = site::caller()) {
        while (!ready())
            wait(lock, s);
    }

    std::cv_status wait_until(lock_type& lock, deadline, site s = site::caller()) {
        return condition::wait(*lock.mutex(), true, s) ? std::cv_status::no_timeout : std::cv_status::timeout;
    }

    template <class Predicate>
    bool wait_until(lock_type& lock, deadline until, Predicate ready, site s = site::caller()) {
        while (!ready()) {
            if (wait_until(lock, until, s) == std::cv_status::timeout)
                return ready();
        }
        return true;
    }
};

using solo_condition = condition_variable;

inline void back_off(unsigned, model::site where = model::site::caller()) noexcept {
    model::yield(where);
}

inline void relax(unsigned) noexcept {}

// Inside sluice::detail, these hide the standard names. So shipped code that uses those is checked too.
namespace std {

using namespace ::std;

template <class T>
using atomic = detail::atomic<T>;
using mutex = detail::mutex;
using condition_variable = detail::condition_variable;

// It ignores stop requests, which are not modelled.
struct condition_variable_any : condition_variable {
    bool wait(auto& lock, const stop_token&, auto ready) {
        condition_variable::wait(lock, ready);
        return true;
    }

    bool wait_until(auto& lock, const stop_token&, auto until, auto ready) {
        return condition_variable::wait_until(lock, until, ready);
    }
};

namespace this_thread {

using namespace ::std::this_thread;

inline void yield(model::site where = model::site::caller()) noexcept {
    model::yield(where);
}

} // namespace this_thread
} // namespace std

} // namespace sluice::detail
