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

// A job, its callable and its result in one allocation.
template <class T, class F, class Base>
class callable_job final : public Base {
public:
    template <class G>
    callable_job(std::in_place_t, G&& g) : callable_(std::in_place, std::forward<G>(g)) {}

    void* result() noexcept override { return std::addressof(*value_); }

private:
    void invoke() override {
        if constexpr (std::is_void_v<T>)
            static_cast<void>(detail::call(*callable_));
        else
            value_.emplace(detail::call(*callable_));
    }

    void destroy_callable() noexcept override { callable_.reset(); }

    std::optional<stored_t<T>> value_;
    std::optional<F> callable_;
};

template <class T, class Base = job, class F>
boost::intrusive_ptr<Base> make_job(F&& f) {
    require_target<std::decay_t<F>>(f);
    return new callable_job<T, std::decay_t<F>, Base>(std::in_place, std::forward<F>(f));
}

} // namespace sluice::detail
