#pragma once

#include <sluice/detail/config.hpp>

#include <cstddef>
#include <new>

namespace sluice::detail {

// operator new and delete behind a bounded cache, built for blocks that one thread allocates and another frees.
SLUICE_DECL void* allocate_block(std::size_t size);
SLUICE_DECL void free_block(void* block, std::size_t size) noexcept;

// A base class whose objects are allocated from that cache.
struct SLUICE_DECL recycled {
    // NOLINTNEXTLINE(misc-new-delete-overloads): its match is the sized form
    static void* operator new(std::size_t size) { return allocate_block(size); }
    static void operator delete(void* block, std::size_t size) noexcept { free_block(block, size); }
    static void* operator new(std::size_t size, std::align_val_t align) { return ::operator new(size, align); }
    static void operator delete(void* block, std::align_val_t align) noexcept { ::operator delete(block, align); }
};

// The block cache as a standard allocator.
template <class T>
struct block_allocator {
    using value_type = T;

    block_allocator() = default;
    template <class U>
    block_allocator(const block_allocator<U>&) noexcept {}

    T* allocate(std::size_t n) { return static_cast<T*>(allocate_block(n * sizeof(T))); }
    void deallocate(T* p, std::size_t n) noexcept { free_block(p, n * sizeof(T)); }
    bool operator==(const block_allocator&) const = default;
};

} // namespace sluice::detail
