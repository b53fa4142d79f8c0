#pragma once

#include <sluice/detail/sync.hpp>

#include <cstdint>

namespace sluice::detail {

// Lets boost::intrusive_ptr own a `Derived`. A read-modify-write costs as much as a small task, so this makes none for
// the first reference or the last: no other thread can be using the object then.
template <class Derived>
class counted {
public:
    counted(const counted&) = delete;
    counted& operator=(const counted&) = delete;

    // Only while no other thread can know of the object. Each of these references must be adopted or released.
    void add_unshared_references(std::uint32_t n) noexcept {
        references_.store(references_.load(std::memory_order_relaxed) + n, std::memory_order_relaxed);
    }

protected:
    // Several at once, for a caller that has another and keeps it.
    void add_references(std::uint32_t n) noexcept { references_.fetch_add(n, std::memory_order_relaxed); }
    void drop_references(std::uint32_t n) noexcept { references_.fetch_sub(n, std::memory_order_release); }

    counted() = default;
    ~counted() = default;

private:
    void destroy() noexcept { delete static_cast<Derived*>(this); }

    friend void intrusive_ptr_add_ref(counted* object) noexcept {
        if (object->references_.load(std::memory_order_relaxed) == 0)
            object->add_unshared_references(1);
        else
            object->references_.fetch_add(1, std::memory_order_relaxed);
    }

    friend void intrusive_ptr_release(counted* object) noexcept {
        if (object->references_.load(std::memory_order_acquire) == 1 ||
            object->references_.fetch_sub(1, std::memory_order_acq_rel) == 1)
            object->destroy();
    }

    atomic<std::uint32_t> references_{0};
};

} // namespace sluice::detail
