#pragma once

// What the asynchronous operations of a service complete with.

#include <sluice/detail/result_outcome.hpp>
#include <sluice/drain_report.hpp>

namespace sluice::detail {

template <class F>
using offloaded_t = std::remove_cvref_t<result_t<F>>;

template <class F>
using offload_signature = typename result_signature<offloaded_t<F>>::type;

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

struct drain_outcome : own_job_outcome {
    using signature = void(drain_report);

    static std::tuple<drain_report> get(job& j, bool) noexcept { return {std::move(value_of<drain_report>(j))}; }
};

} // namespace sluice::detail
