#pragma once

#include <atomic>
#include <memory>

namespace test {

struct allocation_count {
    std::atomic<int> total{0};
    std::atomic<int> live{0};
};

template <class T>
struct counting_allocator {
    using value_type = T;

    explicit counting_allocator(allocation_count& c) noexcept : count(&c) {}
    template <class U>
    counting_allocator(const counting_allocator<U>& other) noexcept : count(other.count) {}

    T* allocate(std::size_t n) {
        ++count->total;
        ++count->live;
        return std::allocator<T>().allocate(n);
    }

    void deallocate(T* p, std::size_t n) noexcept {
        --count->live;
        std::allocator<T>().deallocate(p, n);
    }

    bool operator==(const counting_allocator&) const noexcept = default;

    allocation_count* count;
};

} // namespace test
