#pragma once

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

} // namespace sluice::detail
