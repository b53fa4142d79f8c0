#include <sluice/detail/sync.hpp>

#include <thread>

namespace sluice::detail {

void relax(unsigned pauses) noexcept {
    for (; pauses > 0; --pauses) {
#if defined(__x86_64__) || defined(__i386__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        asm volatile("isb" ::: "memory");
#else
        std::atomic_signal_fence(std::memory_order_seq_cst);
#endif
    }
}

void back_off(unsigned round) noexcept {
    if (round < 3)
        relax(128U << round);
    else if (round < 32)
        std::this_thread::yield(); // the holder has probably been preempted
    else
        std::this_thread::sleep_for(std::chrono::microseconds(50)); // and yielding does not reach a lower priority
}

} // namespace sluice::detail
