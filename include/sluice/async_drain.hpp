#pragma once

/// \file
/// Draining several services and schedulers, in order, under one deadline.

#include <sluice/scheduler.hpp>
#include <sluice/task_service.hpp>

#include <tuple>
#include <vector>

namespace sluice {

/// An executor_service, a limiter or a scheduler.
template <class T>
concept drainable = std::derived_from<T, task_service> || std::derived_from<T, scheduler>;

namespace detail {

SLUICE_DECL std::weak_ptr<drain_subject> subject_of(task_service& service) noexcept;
SLUICE_DECL std::weak_ptr<drain_subject> subject_of(scheduler& chores) noexcept;

inline task_service* as_service(task_service& service) noexcept {
    return &service;
}

inline task_service* as_service(scheduler&) noexcept {
    return nullptr;
}

// Returns a job that ends with the reports.
SLUICE_DECL job_ptr drain_all(std::span<const std::weak_ptr<drain_subject>> subjects, duration grace);

} // namespace detail

/// Drains `services`, given as `std::tie(sessions, db, cpu)`, one after the other. Each is shut down only when the one
/// before has terminated, so name them front to back: a session can then still use the services behind it.
///
/// `grace` is for all of them together. Once it has passed, the one that is draining and all the rest are stopped at
/// once, as by `shutdown_now()`. It completes with `void(std::vector<drain_report>)`, in the order of `services`.
///
/// A scheduler's drain ends its periodic tasks, cancels the one-shot ones that are not yet due, which it counts as
/// dropped, and waits for the runs that are due or under way. Scheduling then throws rejected_error.
///
/// \throws deadlock_error if the handler would run on one of the services. None has then been shut down.
///
/// \par Lifetime
/// The services must exist when the operation starts. One that is destroyed before its turn is clean once its tasks
/// have ended.
///
/// \par Completion executor
/// The handler's associated executor, or else the one that the first of `services` would choose, which for a scheduler
/// is `system_executor`. The drain itself needs neither.
///
/// \par Cancellation
/// Any type ends the wait, and nothing is dropped. The service that was draining goes on with its shutdown, and those
/// after it are left running. Each that has not terminated is reported as not clean.
template <drainable... Services,
          boost::asio::completion_token_for<void(std::vector<drain_report>)> Token = boost::asio::use_awaitable_t<>>
auto async_drain(duration grace, std::tuple<Services&...> services, Token&& token = {}) {
    using pointers = std::array<task_service*, sizeof...(Services)>;
    using subjects = std::array<std::weak_ptr<detail::drain_subject>, sizeof...(Services)>;
    auto all = std::apply([](auto&... each) { return subjects{detail::subject_of(each)...}; }, services);
    return detail::await_end<detail::value_outcome<std::vector<drain_report>>>(
        std::apply([](auto&... each) { return pointers{detail::as_service(each)...}; }, services),
        std::forward<Token>(token), [all = std::move(all), grace] { return detail::drain_all(all, grace); });
}

} // namespace sluice
