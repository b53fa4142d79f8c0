#pragma once

#include <sluice/detail/recycler.hpp>

namespace sluice::detail {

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
