#pragma once

#include "core/counter.hpp"

#include <cstdint>

namespace sluice::detail {

// Asks for a cache line that another core has, in order to write it. On x86-64 the builtin would, without -march, only
// ask to share it, and the write would still wait for that core.
inline void prefetch_for_write(const void* address) noexcept {
#if defined(__x86_64__)
    asm("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

inline void prefetch_for_write(std::uintptr_t address) noexcept {
    prefetch_for_write(reinterpret_cast<const void*>(address)); // NOLINT(performance-no-int-to-ptr)
}

// The same for every line of `size` bytes, which need not all be there.
inline void prefetch_for_write(const void* first, std::size_t size) noexcept {
    const auto address = reinterpret_cast<std::uintptr_t>(first);
    for (std::uintptr_t line = address - address % cache_line; line < address + size; line += cache_line)
        prefetch_for_write(line);
}

} // namespace sluice::detail
