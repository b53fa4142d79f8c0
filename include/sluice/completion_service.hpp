#pragma once

/// \file
/// Futures in the order in which they settle.

#include <sluice/executor_service.hpp>

namespace sluice {

/// \cond
namespace detail {

class job_set;

// A completion_service without its result type.
class SLUICE_DECL completion_queue {
public:
    explicit completion_queue(executor_service& service);
    std::shared_ptr<future_state> submit(const job_ptr& j, const task_options& settings);
    std::shared_ptr<future_state> next(time_point deadline);

private:
    executor_service* service_;
    std::shared_ptr<job_set> jobs_;
};

} // namespace detail
/// \endcond

/// Submits tasks to a service, and yields each one's future once, in the order in which they settle, whatever the
/// outcome.
///
/// \par Thread safety
/// Every member but the destructor may be called from any thread.
///
/// \par Lifetime
/// It may outlive the service, but submit() needs it. Its destructor neither blocks nor cancels.
template <class T>
class completion_service {
public:
    /// Submits to `service`.
    explicit completion_service(executor_service& service) : queue_(service) {}

    /// Offers `f`. \throws what the service's rejection handler throws, and then nothing is yielded for it.
    template <callable F>
    requires std::convertible_to<result_t<F>, T> shared_future<T> submit(F&& f) {
        return submit(task_options{}, std::forward<F>(f));
    }

    /// The same, with a label, a priority or deadlines.
    template <callable F>
    requires std::convertible_to<result_t<F>, T> shared_future<T> submit(const task_options& settings, F&& f) {
        return wrap(queue_.submit(detail::make_job<T>(std::forward<F>(f)), settings));
    }

    /// Waits for the next future. A task of the same service runs a queued one itself if no other worker is free.
    /// \throws cancelled_error if the calling task is asked to stop.
    shared_future<T> take() { return wrap(queue_.next(detail::never)); }

    /// The next future, if one settles within `timeout`.
    std::optional<shared_future<T>> poll(duration timeout = {}) {
        if (auto state = queue_.next(detail::deadline_after(timeout)))
            return wrap(std::move(state));
        return std::nullopt;
    }

private:
    static shared_future<T> wrap(std::shared_ptr<detail::future_state> state) noexcept {
        return detail::future_access::make<shared_future<T>>(std::move(state));
    }

    detail::completion_queue queue_;
};

} // namespace sluice
