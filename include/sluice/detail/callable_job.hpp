#pragma once

#include <sluice/detail/job.hpp>

#include <optional>

namespace sluice::detail {

struct no_value {};

// How a result of type T is kept.
template <class T>
using stored_t = std::conditional_t<
    std::is_void_v<T>, no_value,
    std::conditional_t<std::is_reference_v<T>, std::reference_wrapper<std::remove_reference_t<T>>, T>>;

// The value of a job that succeeded with a T.
template <class T>
std::add_lvalue_reference_t<T> value_of(job& j) noexcept {
    if constexpr (!std::is_void_v<T>)
        return *static_cast<stored_t<T>*>(j.result());
}

// A job with room for a result.
template <class T, class Base = job>
class value_job : public Base {
public:
    using Base::Base;

    void* result() noexcept final { return std::addressof(*value_); }

    // For whoever has started the job.
    template <class... Args>
    void store(Args&&... args) {
        value_.emplace(std::forward<Args>(args)...);
    }

private:
    void destroy_result() noexcept final { value_.reset(); }

    std::optional<stored_t<T>> value_;
};

// A job, its callable and its result in one allocation.
template <class T, class F, class Base = job>
class callable_job final : public value_job<T, Base> {
public:
    template <class G>
    callable_job(std::in_place_t, G&& g) : callable_(std::in_place, std::forward<G>(g)) {
        this->set_body_kind(job::body_kind::function);
    }

private:
    void invoke() override {
        if constexpr (std::is_void_v<T>)
            static_cast<void>(detail::call(*callable_));
        else
            this->store(detail::call(*callable_));
    }

    void destroy_callable() noexcept override { callable_.reset(); }

    std::optional<F> callable_;
};

} // namespace sluice::detail
