#pragma once

/// \file
/// Retries that cannot make an outage worse.

#include <sluice/detail/retried_job.hpp>
#include <sluice/retry_options.hpp>
#include <sluice/task_service.hpp>

namespace sluice {

/// A sluice::callable that can be called more than once.
template <class F>
concept retriable = callable<F> && !detail::task_or_reference<F> &&
                    (std::is_invocable_v<std::decay_t<F>&> || std::is_invocable_v<std::decay_t<F>&, std::stop_token>);

/// Offers a function or a coroutine to a service, and offers it again if it fails. Each attempt is a task, and no place
/// is held between them. The callable is kept, and never called twice at once.
///
/// An attempt is retried if it passes retry_options::attempt_timeout, or throws something for which
/// retry_options::retry_if is true. A refusal is never retried, nor is an attempt that timed out before it began. The
/// outcome is that of the last attempt; but if a retry is refused, or a shutdown ends its pause, it is the failure
/// before.
///
/// task_options::timeout covers all attempts and pauses, and no pause is begun that would outlast it. The other options
/// apply to each attempt. A pause follows the service's clock and counts as work of its executor, and `join()` waits
/// for it.
///
/// \par Thread safety
/// Every member but the destructor may be called from any thread.
///
/// \par Lifetime
/// The service must outlive it. Calls under way may outlive it.
class SLUICE_DECL retrier {
public:
    /// Offers its attempts to `service`. \throws std::invalid_argument naming the field that is wrong.
    explicit retrier(task_service& service, retry_options settings = {});

    retrier(const retrier&) = delete;
    retrier& operator=(const retrier&) = delete;

    /// Offers `f`. If the first attempt is refused, the future has settled with the reason. Cancelling it ends a pause
    /// at once.
    template <retriable F>
    future<result_t<F>> try_submit(F&& f) {
        return try_submit(task_options{}, std::forward<F>(f));
    }

    /// The same, with a label, a priority, deadlines or a key.
    template <retriable F>
    future<result_t<F>> try_submit(const task_options& settings, F&& f) {
        detail::require_target<std::decay_t<F>>(f);
        return detail::future_access::make<future<result_t<F>>>(
            detail::retry<result_t<F>>(core_, settings, std::forward<F>(f), false));
    }

    /// Offers `f`, and completes as task_service::async_submit() does, once the last attempt has returned.
    ///
    /// \par Cancellation
    /// Any type ends a pause or withdraws a queued attempt, with cancelled_error. Terminal and partial ask a running
    /// one to stop; its own result is delivered.
    template <offloadable F,
              boost::asio::completion_token_for<result_signature<result_t<F>>> Token = boost::asio::use_awaitable_t<>>
    requires retriable<F>
    auto async_submit(F&& f, Token&& token = {}) {
        return async_submit(task_options{}, std::forward<F>(f), std::forward<Token>(token));
    }

    /// The same, with a label, a priority, a key or deadlines, which count from the start of the operation.
    template <std::convertible_to<task_options> Settings = task_options, offloadable F,
              boost::asio::completion_token_for<result_signature<result_t<F>>> Token = boost::asio::use_awaitable_t<>>
    requires retriable<F>
    auto async_submit(const Settings& settings, F&& f, Token&& token = {}) {
        using result = std::remove_cvref_t<result_t<F>>;
        detail::require_target<std::decay_t<F>>(f);
        service_.check(settings);
        auto begin = [core = core_, own = detail::owned_task_options(settings)](const auto&, auto&& body) {
            return detail::retry<result>(core, own.view(), std::forward<decltype(body)>(body), true);
        };
        return detail::async_result_operation<detail::result_outcome<result>>(
            std::forward<Token>(token), service_.with_awaited_executor(std::move(begin)),
            std::decay_t<F>(std::forward<F>(f)));
    }

    /// The name given, or one made up, such as `retrier-1`.
    const std::string& name() const noexcept;

    /// The counters.
    retry_statistics stats() const;

    /// \cond
    void try_submit(detail::called_coroutine);
    void try_submit(const task_options&, detail::called_coroutine);
    void async_submit(detail::called_coroutine, auto&&...);
    void async_submit(const task_options&, detail::called_coroutine, auto&&...);
    /// \endcond

private:
    task_service& service_;
    std::shared_ptr<detail::retry_core> core_;
};

} // namespace sluice
