#pragma once

/// \file
/// Draining several services, in order, under one deadline.

#include <sluice/task_service.hpp>

#include <tuple>
#include <vector>

namespace sluice {

namespace detail {

// Returns a job that ends with the reports.
SLUICE_DECL job_ptr drain_all(std::span<task_service* const> services, duration grace);

} // namespace detail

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
          boost::asio::completion_token_for<void(std::vector<drain_report>)> Token = boost::asio::use_awaitable_t<>>
auto async_drain(duration grace, std::tuple<Services&...> services, Token&& token = {}) {
    const auto all =
        std::apply([](auto&... each) { return std::array<task_service*, sizeof...(Services)>{&each...}; }, services);
    return detail::await_end<detail::value_outcome<std::vector<drain_report>>>(
        all, std::forward<Token>(token), [all, grace] { return detail::drain_all(all, grace); });
}

} // namespace sluice
