#pragma once

#include <memory>
#include <memory_resource>
#include <mutex>

namespace sluice::detail {

// Boost's lock-free queue frees no node before it is destroyed, so its nodes can lie side by side in a few large
// blocks. The allocator makes its own store because Boost 1.81's queue cannot be given one.
template <class Node>
class node_allocator {
public:
    using value_type = Node;

    Node* allocate(std::size_t n) {
        const std::lock_guard lock(store_->mutex);
        return static_cast<Node*>(store_->blocks.allocate(n * sizeof(Node), alignof(Node)));
    }

    void deallocate(Node*, std::size_t) noexcept {}

private:
    struct store {
        std::mutex mutex;
        std::pmr::monotonic_buffer_resource blocks{std::pmr::new_delete_resource()};
    };

    std::shared_ptr<store> store_ = std::make_shared<store>();
};

} // namespace sluice::detail
