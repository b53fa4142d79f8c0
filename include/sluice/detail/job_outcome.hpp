#pragma once

#include <sluice/detail/callable_job.hpp>

#include <tuple>

namespace sluice::detail {

// The outcome of an operation that delivers its own job's result, in the manner of co_spawn.
template <class T>
struct result_outcome {
    using signature = void(std::exception_ptr, T);
    static constexpr milestone until = milestone::finished;

    static std::tuple<std::exception_ptr, T> get(job& j, bool) {
        if (!j.succeeded())
            return {j.take_exception(), T()};
        try {
            return {nullptr, std::move(value_of<T>(j))};
        } catch (...) {
            return {std::current_exception(), T()};
        }
    }
};

template <>
struct result_outcome<void> {
    using signature = void(std::exception_ptr);
    static constexpr milestone until = milestone::finished;

    static std::tuple<std::exception_ptr> get(job& j, bool) { return {j.succeeded() ? nullptr : j.take_exception()}; }
};

} // namespace sluice::detail
