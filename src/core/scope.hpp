#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

namespace sluice::detail {

// Gives a variable a value until the end of the scope.
template <class T>
class scoped_value {
public:
    scoped_value(T& variable, std::type_identity_t<T> value) noexcept
        : variable_(variable), saved_(std::exchange(variable, value)) {}
    scoped_value(const scoped_value&) = delete;
    ~scoped_value() { variable_ = saved_; }

private:
    T& variable_;
    T saved_;
};

template <class F>
class on_exit {
public:
    explicit on_exit(F f) noexcept : f_(std::move(f)) {}
    on_exit(const on_exit&) = delete;
    ~on_exit() { f_(); }

private:
    F f_;
};

// While one exists, the calling thread is inside some call of `object`. They nest.
template <class Object>
class inside {
public:
    explicit inside(const Object& object) noexcept : object_(&object), outer_(std::exchange(innermost, this)) {}
    inside(const inside&) = delete;
    ~inside() { innermost = outer_; }

    // Null if the calling thread is inside none.
    static const Object* current() noexcept { return innermost ? innermost->object_ : nullptr; }

    // How many times over the calling thread is inside `object`.
    static std::size_t count(const Object& object) noexcept { return count(&object); }
    static std::size_t count(const Object* object) noexcept {
        std::size_t n = 0;
        for (const inside* i = innermost; i; i = i->outer_)
            n += i->object_ == object;
        return n;
    }

private:
    static inline constinit thread_local const inside* innermost = nullptr;

    const Object* const object_;
    const inside* const outer_;
};

} // namespace sluice::detail
