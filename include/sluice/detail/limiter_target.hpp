#pragma once

#include <sluice/detail/erased_executor.hpp>
#include <sluice/detail/execution_context_of.hpp>
#include <sluice/error.hpp>

namespace sluice::detail {

// An executor that a limiter runs tasks on.
struct limiter_target {
    boost::asio::any_io_executor executor;
    boost::asio::execution_context* context = nullptr;
    // Whether the executor can run nothing else while the calling thread is busy. Empty if that is not known.
    std::function<bool()> is_only_thread;
};

template <class Executor>
concept strand_like = requires(const Executor& e) {
    e.running_in_this_thread();
    requires requires {
        e.get_inner_executor();
    } ||(networking_ts_executor<Executor> && requires { e.context().get_executor(); });
};

// A copy that does not count as work, even if `executor` does.
template <class Executor>
auto untracked(const Executor& executor) {
    constexpr auto property = execution::outstanding_work.untracked;
    if constexpr (requires { boost::asio::prefer(executor, property).running_in_this_thread(); })
        return boost::asio::prefer(executor, property);
    else
        return executor;
}

template <executor_or_context Target>
limiter_target target_for_limiter(Target& target) {
    if constexpr (std::is_convertible_v<Target&, boost::asio::execution_context&>) {
        const auto executor = target.get_executor();
        return detail::target_for_limiter(executor);
    } else {
        limiter_target result{detail::erased_executor(target), nullptr, {}};
        if (!result.executor)
            throw_invalid_argument("the limiter's executor", "is empty");
        result.context = &boost::asio::query(result.executor, execution::context);
        bool is_serial = strand_like<std::remove_cv_t<Target>>;
        // The size of Sluice's own pools may change, so the limiter asks them when it needs to know.
        if constexpr (
            requires { boost::asio::query(target, execution::occupancy); } && !requires { engine_of(target); })
            is_serial = is_serial || boost::asio::query(target, execution::occupancy) == 1;
        if constexpr (requires { target.running_in_this_thread(); }) {
            if (is_serial)
                result.is_only_thread = [idle = detail::untracked(target)] { return idle.running_in_this_thread(); };
        } else {
            result.is_only_thread = serial_test(result.executor);
        }
        return result;
    }
}

} // namespace sluice::detail
