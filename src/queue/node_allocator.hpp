#pragma once

#include <memory>
#include <memory_resource>
#include <mutex>

namespace sluice::detail {

struct node_store {
    std::mutex mutex;
    std::pmr::monotonic_buffer_resource blocks{std::pmr::new_delete_resource()};
};

// Boost's lock-free queue frees no node before it is destroyed, so its nodes can lie side by side in a few large
// blocks. Boost 1.81's queue can only default-construct its allocator, so that makes a store of its own.
template <class Node>
struct node_allocator {
    using value_type = Node;

    node_allocator() = default;
    template <class Other>
    node_allocator(const node_allocator<Other>& other) noexcept : store(other.store) {}

    Node* allocate(std::size_t n) {
        const std::lock_guard lock(store->mutex);
        return static_cast<Node*>(store->blocks.allocate(n * sizeof(Node), alignof(Node)));
    }

    void deallocate(Node*, std::size_t) noexcept {}
    bool operator==(const node_allocator&) const noexcept = default;

    const std::shared_ptr<node_store> store = std::make_shared<node_store>();
};

} // namespace sluice::detail
