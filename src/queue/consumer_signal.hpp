#pragma once

#include "core/counter.hpp"

namespace sluice::detail {

// How a queue tells its consumers that it has something. The workers' parking lot implements it.
//
// A consumer is busy, searching or asleep. While one is searching, nobody is woken: it will find the work. So a
// producer pays one load, and no fence. What makes that safe is the queue's lock: the producer reads `idle_` under it,
// and a consumer changes `idle_` before it takes the same lock for a last look. Whichever comes second sees the other.
class consumer_signal {
public:
    // Keeps the consumers from being torn down under a producer whose task has already run.
    class producer_guard {
    public:
        explicit producer_guard(consumer_signal& signal) noexcept : signal_(signal) {
            signal_.producers_.fetch_add(1, std::memory_order_relaxed);
        }
        producer_guard(const producer_guard&) = delete;
        ~producer_guard() { signal_.producers_.fetch_sub(1, std::memory_order_release); }

    private:
        consumer_signal& signal_;
    };

    // Releases the queue's lock, and wakes a consumer if that is needed.
    template <class Lock>
    void unlock_and_notify(Lock& queue_lock) noexcept {
        if (needs_wake(idle_.load(std::memory_order_relaxed)))
            unlock_and_wake(queue_lock);
        else
            queue_lock.unlock();
    }

    // The same, after a sequentially consistent operation in place of a lock.
    void notify() noexcept {
        if (needs_wake(idle_.load()))
            wake_one();
    }

    std::uint32_t producers() const noexcept { return producers_.load(std::memory_order_acquire); }

    // Waits until every producer_guard has gone.
    void await_producers() const noexcept {
        for (unsigned round = 0; producers() != 0; ++round)
            back_off(round);
    }

protected:
    static constexpr std::uint64_t one_searching = 1;
    static constexpr std::uint64_t one_asleep = std::uint64_t{1} << 32;

    ~consumer_signal() = default;

    static bool needs_wake(std::uint64_t idle) noexcept { return idle != 0 && idle % one_asleep == 0; }
    virtual void wake_one() noexcept = 0;

    alignas(cache_line) atomic<std::uint64_t> idle_{0}; // how many consumers are searching, and how many are asleep

private:
    template <class Lock>
    BOOST_NOINLINE void unlock_and_wake(Lock& queue_lock) noexcept {
        const producer_guard guard(*this);
        queue_lock.unlock();
        wake_one();
    }

    alignas(cache_line) atomic<std::uint32_t> producers_{0};
};

} // namespace sluice::detail
