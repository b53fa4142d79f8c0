#pragma once

#include <sluice/detail/config.hpp>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/system_executor.hpp>

#include <optional>

namespace sluice {

/// An Asio executor, or an execution context that has one: whatever `asio::post` accepts.
template <class Target>
concept executor_or_context = boost::asio::execution::is_executor<std::remove_cvref_t<Target>>::value ||
    boost::asio::is_executor<std::remove_cvref_t<Target>>::value ||
    std::is_convertible_v<Target&, boost::asio::execution_context&>;

/// An executor that has only the Networking TS's interface, such as `io_context::strand`.
template <class Executor>
concept networking_ts_executor =
    boost::asio::is_executor<Executor>::value && !boost::asio::execution::is_executor<Executor>::value;

namespace detail {

namespace execution = boost::asio::execution;

// Lets any_io_executor hold one of those, or an executor that names no context.
template <class Executor>
class adapted_executor {
    using blocking = execution::blocking_t;

public:
    explicit adapted_executor(Executor inner) noexcept : inner_(std::move(inner)) {}
    adapted_executor(const adapted_executor&) noexcept = default;

    adapted_executor require(blocking::never_t) const noexcept { return *this; }
    adapted_executor require(execution::outstanding_work_t::tracked_t) const noexcept {
        adapted_executor tracked(inner_);
        tracked.work_.emplace(inner_);
        return tracked;
    }

    static constexpr blocking query(blocking) noexcept { return blocking::never; }
    boost::asio::execution_context& query(execution::context_t context) const noexcept {
        if constexpr (networking_ts_executor<Executor>)
            return inner_.context();
        else
            return boost::asio::query(boost::asio::system_executor(), context);
    }

    template <class F>
    void execute(F f) const {
        boost::asio::post(inner_, std::move(f));
    }

    bool operator==(const adapted_executor& other) const noexcept { return inner_ == other.inner_; }

private:
    Executor inner_;
    std::optional<boost::asio::executor_work_guard<Executor>> work_;
};

// The executor on which `target` runs what must not be refused.
template <executor_or_context Target>
auto unrefusing_executor(Target& target) {
    using type = std::remove_cv_t<Target>;
    if constexpr (std::is_convertible_v<Target&, boost::asio::execution_context&>) {
        const auto executor = target.get_executor();
        return detail::unrefusing_executor(executor);
    } else if constexpr (std::is_same_v<type, gate>) {
        return continuations_of(target);
    } else if constexpr (networking_ts_executor<type>) {
        return adapted_executor(target);
    } else {
        return type(target);
    }
}

// The same executor with its type erased.
template <executor_or_context Target>
boost::asio::any_io_executor erased_executor(Target& target) {
    auto executor = detail::unrefusing_executor(target);
    if constexpr (requires { boost::asio::query(executor, execution::context); })
        return executor;
    else
        return adapted_executor(std::move(executor));
}

// The context behind an executor; null if it names none.
template <class Executor>
boost::asio::execution_context* execution_context_of(const Executor& executor) noexcept {
    const auto inner = detail::unrefusing_executor(executor);
    if constexpr (requires(boost::asio::execution_context * result) {
                      result = &boost::asio::query(inner, execution::context);
                  })
        return &boost::asio::query(inner, execution::context);
    else
        return nullptr;
}

} // namespace detail
} // namespace sluice
