#pragma once

/// \file
/// A copyable future.

#include <sluice/detail/future_base.hpp>

namespace sluice {

/// A copyable future, made by future::share(). Every copy sees the same outcome and the same value.
template <class T>
class shared_future : public detail::future_base<std::shared_ptr<detail::future_state>> {
public:
    /// A future that refers to no task.
    shared_future() noexcept = default;

    /// Waits, then returns the value or throws, as future::get() does. The value lives as long as any copy.
    std::add_lvalue_reference_t<T> get() const { return value<T>(detail::never); }

    /// The same, but throws timeout_error after `timeout`, which leaves the task alone.
    std::add_lvalue_reference_t<T> get(duration timeout) const { return value<T>(detail::deadline_after(timeout)); }

    /// Whether both refer to the same task.
    friend bool operator==(const shared_future& a, const shared_future& b) noexcept { return a.state_ == b.state_; }

private:
    friend detail::future_access;
    explicit shared_future(std::shared_ptr<detail::future_state> state) noexcept : future_base(std::move(state)) {}
};

} // namespace sluice
