#pragma once

/// \file
/// Carrying a thread's request context into its tasks.

#include <sluice/detail/recycler.hpp>

#include <concepts>
#include <functional>
#include <memory>
#include <optional>

namespace sluice {

/// \cond
namespace detail {

// A value that was in force on some thread, with its type erased.
class SLUICE_DECL carried_value : public recycled {
public:
    virtual ~carried_value() = default;
    virtual std::unique_ptr<carried_value> clone() const = 0;
    // Puts this value in force on the calling thread, and keeps the one that was.
    virtual void swap_with_thread() = 0;
    // The same, but keeps nothing.
    virtual void give_to_thread() = 0;
};

template <class Get, class Set>
class carried_value_for final : public carried_value {
public:
    using accessors = std::shared_ptr<const std::pair<Get, Set>>;

    explicit carried_value_for(accessors a) : accessors_(std::move(a)), value_(std::in_place, get()) {}

private:
    using value_type = std::remove_cvref_t<std::invoke_result_t<const Get&>>;

    value_type get() const { return std::invoke(accessors_->first); }

    std::unique_ptr<carried_value> clone() const override { return std::make_unique<carried_value_for>(*this); }

    void swap_with_thread() override {
        value_type own = get();
        give_to_thread();
        value_.emplace(std::move(own));
    }

    void give_to_thread() override { std::invoke(accessors_->second, std::move(*value_)); }

    accessors accessors_;
    std::optional<value_type> value_; // optional only so that the type need not be assignable
};

// Reads the calling thread's value. It is empty if nothing is carried.
using context_carrier = std::function<std::unique_ptr<carried_value>()>;

} // namespace detail
/// \endcond

/// A value for options::context, made of the two functions that read and set some per-thread value, such as a trace id.
///
/// `get` is called in the call that offers or schedules a task. The value is in force while the task and its hooks run,
/// and the thread's own is put back afterwards. A coroutine task has its value, with any change that it made, in every
/// resumption. Continuations carry none.
///
/// \par Errors
/// What `get` throws in the offering call reaches the caller. If either throws as a task starts, the task fails unrun.
template <class Get, class Set>
requires std::copy_constructible<std::remove_cvref_t<std::invoke_result_t<const Get&>>> &&
    std::invocable<const Set&, std::remove_cvref_t<std::invoke_result_t<const Get&>>>
        detail::context_carrier carry(Get get, Set set) {
    return [accessors = std::make_shared<const std::pair<Get, Set>>(std::move(get), std::move(set))] {
        return std::make_unique<detail::carried_value_for<Get, Set>>(accessors);
    };
}

} // namespace sluice
