#include "support/system.hpp"

#include <atomic>
#include <cstdlib>
#include <new>

#if defined(SLUICE_LINUX) && defined(__GLIBC__)

#include <malloc.h>

// The sanitizers replace malloc, and have this instead of mallinfo2().
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes();

std::size_t test::allocated_bytes() {
    const struct mallinfo2 heap = mallinfo2();
    return __sanitizer_get_current_allocated_bytes ? __sanitizer_get_current_allocated_bytes()
                                                   : heap.uordblks + heap.hblkhd;
}

#else

namespace {

struct alignas(std::max_align_t) block_header {
    std::size_t size;
};

constinit std::atomic<std::size_t> bytes_in_use{0};

} // namespace

void* operator new(std::size_t size) {
    void* const block = size < SIZE_MAX / 2 ? std::malloc(sizeof(block_header) + size) : nullptr;
    if (!block)
        throw std::bad_alloc();
    bytes_in_use.fetch_add(size, std::memory_order_relaxed);
    return new (block) block_header{size} + 1;
}

void operator delete(void* p) noexcept {
    if (!p)
        return;
    block_header* const header = static_cast<block_header*>(p) - 1;
    bytes_in_use.fetch_sub(header->size, std::memory_order_relaxed);
    std::free(header);
}

void operator delete(void* p, std::size_t) noexcept {
    operator delete(p);
}

std::size_t test::allocated_bytes() {
    return bytes_in_use;
}

#endif
