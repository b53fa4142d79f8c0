#pragma once

/// \file
/// The outcome of a task.

#include <sluice/shared_future.hpp>

namespace sluice {

/// The outcome of a task that returns `T`, which may be `void`, a reference or move-only.
///
/// It is move-only. It may outlive its pool, and its destructor neither blocks nor cancels.
template <class T>
class future : public detail::future_base<detail::future_state> {
public:
    /// A future that refers to no task.
    future() noexcept = default;

    /// Waits as wait() does, then returns the value. It can be repeated.
    /// \throws the task's own exception, or the one that belongs to error().
    std::add_lvalue_reference_t<T> get() const& { return value<T>(detail::never); }

    /// The same, moving the value out.
    T get() && { return static_cast<std::add_rvalue_reference_t<T>>(value<T>(detail::never)); }

    /// As get(), but throws timeout_error after `timeout`, which leaves the task alone.
    std::add_lvalue_reference_t<T> get(duration timeout) const& { return value<T>(detail::deadline_after(timeout)); }

    /// The same, moving the value out.
    T get(duration timeout) && {
        return static_cast<std::add_rvalue_reference_t<T>>(value<T>(detail::deadline_after(timeout)));
    }

    /// Turns this into a copyable future, and leaves it empty.
    shared_future<T> share() {
        state();
        return detail::future_access::make<shared_future<T>>(std::make_shared<detail::future_state>(std::move(state_)));
    }

protected:
    /// \cond
    friend detail::future_access;
    explicit future(detail::job_ptr j) noexcept : future_base(detail::future_state(std::move(j))) {}
    /// \endcond
};

} // namespace sluice
