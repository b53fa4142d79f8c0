#pragma once

// What Sluice's asynchronous operations complete with. async_job.hpp says what an `Outcome` is.

#include <sluice/detail/async_job.hpp>
#include <sluice/detail/callable_job.hpp>
#include <sluice/detail/result_traits.hpp>

namespace sluice::detail {

// A job's value for the one reader that it has, which may move it, or for one of several, which may not. It throws
// std::future_error if the value has been moved out before.
template <class T, class Reader>
decltype(auto) read_value(job& j) {
    if constexpr (std::is_reference_v<T>) {
        return value_of<T>(j);
    } else if constexpr (std::is_same_v<Reader, shared_reader>) {
        j.outcome.require_value();
        return std::as_const(value_of<T>(j));
    } else {
        j.outcome.take_value();
        return std::move(value_of<T>(j));
    }
}

// The same for a shared_future that is about to go: a copy, unless the value can only be moved.
template <class T>
T copy_or_move_value(job& j) {
    if constexpr (!std::is_void_v<T>)
        return read_value<T, std::conditional_t<can_copy<T>(), shared_reader, outcome_reader>>(j);
}

template <class T, class Reader, milestone Until, on_cancel Cancelled>
struct basic_result_outcome {
    using signature = result_signature<T>;
    using holder = Reader;
    static constexpr milestone until = Until;
    static constexpr on_cancel cancelled = Cancelled;
    static constexpr bool lends_variables = Until == milestone::finished;

    static auto get(job& j, bool aborted) {
        try {
            if (aborted)
                throw_error(errc::cancelled, "the wait for a future");
            if (!j.outcome.succeeded())
                return failure(j.outcome.take_exception());
            if constexpr (std::is_void_v<T>)
                return failure(nullptr);
            else
                return decltype(failure(nullptr))(nullptr, read_value<T, Reader>(j));
        } catch (...) {
            return failure(std::current_exception());
        }
    }

private:
    static auto failure(std::exception_ptr error) {
        if constexpr (std::is_void_v<T>)
            return std::tuple(std::move(error));
        else
            return std::tuple<std::exception_ptr, std::remove_cvref_t<T>>(std::move(error), std::remove_cvref_t<T>());
    }
};

// For an operation that started the job itself, and so completes only when the body has returned.
template <class T>
using result_outcome = basic_result_outcome<T, outcome_reader, milestone::finished, on_cancel::interrupt>;

// An operation that waits for a job of its own making.
struct own_job_outcome {
    using holder = outcome_reader;
    static constexpr milestone until = milestone::finished;
    static constexpr on_cancel cancelled = on_cancel::interrupt;

    static boost::system::error_code code_of(job& j) noexcept {
        if (j.outcome.error() == errc::cancelled)
            return make_error_code(boost::asio::error::operation_aborted);
        return j.outcome.succeeded() ? boost::system::error_code() : make_error_code(j.outcome.error());
    }
};

struct admission_outcome : own_job_outcome {
    using signature = void(boost::system::error_code);

    static std::tuple<boost::system::error_code> get(job& j, bool) noexcept { return {code_of(j)}; }
};

// The same for a job that always ends with a T.
template <class T>
struct value_outcome : own_job_outcome {
    using signature = void(T);

    static std::tuple<T> get(job& j, bool) noexcept { return {std::move(value_of<T>(j))}; }
};

} // namespace sluice::detail
