#pragma once

// The compiler extensions that Boost.Config has no macro for. Each has a fallback in standard C++.

#include <boost/config.hpp>

#include <atomic>
#include <cstdint>

// Without a futex, the semaphore in g++ 12's std::stop_callback can miss its wake-up, and a task that is asked to stop
// then hangs. The macro chooses another, for the whole program. Sluice's builds pass it on to their users.
#if defined(__MINGW32__) && defined(_GLIBCXX_RELEASE) && _GLIBCXX_RELEASE < 13 && !_GLIBCXX_USE_POSIX_SEMAPHORE
#error "With MinGW g++ 12, compile Sluice and the whole program with -D_GLIBCXX_USE_POSIX_SEMAPHORE"
#endif

#ifdef __has_feature
#define SLUICE_HAS_FEATURE(name) __has_feature(name)
#else
#define SLUICE_HAS_FEATURE(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || SLUICE_HAS_FEATURE(address_sanitizer)
#define SLUICE_ADDRESS_SANITIZER
#endif
#if defined(__SANITIZE_THREAD__) || SLUICE_HAS_FEATURE(thread_sanitizer)
#define SLUICE_THREAD_SANITIZER
#endif

// Marks an overload that only catches a common slip. The first line of the compiler's error then has `advice` in it.
#ifdef __GNUC__
#define SLUICE_SLIP(advice) __attribute__((unavailable(advice)))
#else
#define SLUICE_SLIP(advice) [[deprecated(advice)]]
#endif

namespace sluice::detail {

// Tells the CPU that this thread is spinning.
inline void pause_cpu() noexcept {
#if defined(__GNUC__) && (defined(__x86_64__) || defined(__i386__))
    __builtin_ia32_pause();
#elif defined(__GNUC__) && defined(__aarch64__)
    asm volatile("isb" ::: "memory");
#else
    std::atomic_signal_fence(std::memory_order_seq_cst);
#endif
}

// Asks for a cache line that another core has, in order to write it. On x86-64 the builtin would, without -march, only
// ask to share it, and the write would still wait for that core.
inline void prefetch_for_write([[maybe_unused]] const void* address) noexcept {
#if defined(__GNUC__) && defined(__x86_64__)
    asm("prefetchw (%0)" : : "r"(address));
#elif defined(__GNUC__)
    __builtin_prefetch(address, 1);
#endif
}

// An address in the caller's stack frame. A sanitizer may keep local variables elsewhere.
BOOST_FORCEINLINE std::uintptr_t stack_position() noexcept {
#ifdef __GNUC__
    return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
#else
    const char local = 0;
    return reinterpret_cast<std::uintptr_t>(&local);
#endif
}

} // namespace sluice::detail
