#pragma once

#include <cstddef>
#include <utility>

namespace sluice::detail {

// While one exists, the calling thread is inside some call of `object`. They nest.
template <class Object>
class inside {
public:
    explicit inside(const Object& object) noexcept : object_(&object), outer_(std::exchange(innermost, this)) {}
    inside(const inside&) = delete;
    ~inside() { innermost = outer_; }

    // How many times over the calling thread is inside `object`.
    static std::size_t count(const Object& object) noexcept {
        std::size_t n = 0;
        for (const inside* i = innermost; i; i = i->outer_)
            n += i->object_ == &object;
        return n;
    }

private:
    static inline constinit thread_local const inside* innermost = nullptr;

    const Object* const object_;
    const inside* const outer_;
};

} // namespace sluice::detail
