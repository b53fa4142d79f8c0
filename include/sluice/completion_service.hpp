#pragma once

/// \file
/// Futures in the order in which they settle.

#include <sluice/detail/result_traits.hpp>
#include <sluice/executor_service.hpp>

namespace sluice {

namespace detail {

// A completion_service without its result type.
class SLUICE_DECL completion_queue {
public:
    explicit completion_queue(service_parts& service);
    shared_reader submit(const job_ptr& j, const task_options& settings);
    shared_reader next(time_point deadline);

private:
    service_parts* service_;
    std::shared_ptr<job_set> jobs_;
};

} // namespace detail

/// A task whose result converts to a `T` that does not point into it.
template <class F, class T>
concept task_for = callable<F> && std::convertible_to<result_t<F>, T> && detail::outlives_its_task<result_t<F>, T>;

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
    explicit completion_service(task_service& service) : queue_(parts_of(service)) {}

    /// Offers `f`. \throws what the service's rejection handler throws, and then nothing is yielded for it.
    template <task_for<T> F>
    shared_future<T> submit(F&& f) {
        return submit(task_options{}, std::forward<F>(f));
    }

    /// The same, with a label, a priority, deadlines or a key.
    template <task_for<T> F>
    shared_future<T> submit(const task_options& settings, F&& f) {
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

    /// \cond
    void submit(detail::called_coroutine);
    void submit(const task_options&, detail::called_coroutine);
    /// \endcond

private:
    static shared_future<T> wrap(detail::shared_reader state) noexcept {
        return detail::future_access::make<shared_future<T>>(std::move(state));
    }

    detail::completion_queue queue_;
};

} // namespace sluice
