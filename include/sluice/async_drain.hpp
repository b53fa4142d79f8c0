#pragma once

/// \file
/// Draining several services, in order, under one deadline.

#include <sluice/task_service.hpp>

#include <array>
#include <span>
#include <tuple>
#include <vector>

namespace sluice {

/// \cond
namespace detail {

struct drain_all_outcome : own_job_outcome {
    using signature = void(std::vector<drain_report>);

    static std::tuple<std::vector<drain_report>> get(job& j, bool) noexcept {
        return {std::move(value_of<std::vector<drain_report>>(j))};
    }
};

// Throws deadlock_error if the calling coroutine runs on one of `services`.
SLUICE_DECL void refuse_own_coroutine(std::span<task_service* const> services);

// Returns a job that ends with the reports. Throws deadlock_error if `completion_context` is one of `services`.
SLUICE_DECL job_ptr drain_all(std::span<task_service* const> services, duration grace,
                              const boost::asio::execution_context* completion_context);

} // namespace detail
/// \endcond

/// Drains `services`, given as `std::tie(sessions, db, cpu)`, one after the other. Each is shut down only when the one
/// before has terminated, so name them front to back: a session can then still use the services behind it.
///
/// `grace` is for all of them together. Once it has passed, the one that is draining and all the rest are stopped at
/// once, as by `shutdown_now()`. It completes with `void(std::vector<drain_report>)`, in the order of `services`.
///
/// \throws deadlock_error if the handler would run on one of the services. None has then been shut down.
///
/// \par Lifetime
/// The services must exist when the operation starts. One that is destroyed before its turn is reported as clean.
///
/// \par Completion executor
/// The handler's associated executor, or else the one that the first of `services` would choose. The drain itself needs
/// neither.
///
/// \par Cancellation
/// Any type ends the wait, and nothing is dropped. The service that was draining goes on with its shutdown, and those
/// after it are left running. Each that has not terminated is reported as not clean.
template <std::derived_from<task_service>... Services,
          boost::asio::completion_token_for<void(std::vector<drain_report>)> Token = detail::default_token>
auto async_drain(duration grace, std::tuple<Services&...> services, Token&& token = {}) {
    const auto all =
        std::apply([](auto&... each) { return std::array<task_service*, sizeof...(Services)>{&each...}; }, services);
    const auto begin = [all, grace](const auto& executor) {
        return detail::drain_all(all, grace, detail::execution_context_of(executor));
    };
    const auto first = [all] { return detail::default_executor_of(all.empty() ? nullptr : &parts_of(*all.front())); };
    const auto start = [&] {
        return detail::async_job_operation<detail::drain_all_outcome>(std::forward<Token>(token),
                                                                      detail::with_default_executor(begin, first));
    };
    // An awaitable starts only once its coroutine has suspended, too late to throw into it.
    if constexpr (requires { start().await_ready(); })
        detail::refuse_own_coroutine(all);
    return start();
}

} // namespace sluice
