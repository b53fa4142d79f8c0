#pragma once

// What the asynchronous operations of a service complete with.

#include <sluice/detail/async_job.hpp>
#include <sluice/detail/job_outcome.hpp>
#include <sluice/drain_report.hpp>

namespace sluice::detail {

// As with co_spawn, a failure comes with a default value, so a reference is delivered as a copy.
template <class F>
using offloaded_t = std::remove_cvref_t<result_t<F>>;

template <class F>
using offload_signature = typename result_outcome<offloaded_t<F>>::signature;

struct admission_outcome {
    using signature = void(boost::system::error_code);
    static constexpr milestone until = milestone::finished;

    static std::tuple<boost::system::error_code> get(job& j, bool) noexcept {
        if (j.error() == errc::cancelled)
            return {make_error_code(boost::asio::error::operation_aborted)};
        return {j.succeeded() ? boost::system::error_code() : make_error_code(j.error())};
    }
};

struct drain_outcome {
    using signature = void(drain_report);
    static constexpr milestone until = milestone::finished;

    static std::tuple<drain_report> get(job& j, bool) noexcept { return {std::move(value_of<drain_report>(j))}; }
};

} // namespace sluice::detail
