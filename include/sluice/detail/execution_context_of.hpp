#pragma once

#include <sluice/detail/standard_executor.hpp>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/system_executor.hpp>

namespace sluice {

/// An Asio executor, or an execution context that has one: whatever `asio::post` accepts.
template <class Target>
concept executor_or_context = boost::asio::execution::is_executor<std::remove_cvref_t<Target>>::value ||
    boost::asio::is_executor<std::remove_cvref_t<Target>>::value ||
    std::is_convertible_v<Target&, boost::asio::execution_context&>;

} // namespace sluice

namespace sluice::detail {

namespace execution = boost::asio::execution;

class gate;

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
        return standard_executor(target);
    } else {
        return type(target);
    }
}

// Lets any_io_executor hold an executor that names no context.
template <class Executor>
class with_system_context {
    using blocking = execution::blocking_t;

public:
    explicit with_system_context(Executor inner) noexcept : inner_(std::move(inner)) {}

    with_system_context require(blocking::never_t) const noexcept { return *this; }
    auto require(execution::outstanding_work_t::tracked_t tracked) const noexcept {
        auto inner = boost::asio::prefer(inner_, tracked);
        return with_system_context<decltype(inner)>(std::move(inner));
    }

    static constexpr blocking query(blocking) noexcept { return blocking::never; }
    boost::asio::execution_context& query(execution::context_t context) const noexcept {
        return boost::asio::query(boost::asio::system_executor(), context);
    }

    template <class F>
    void execute(F f) const {
        boost::asio::post(inner_, std::move(f));
    }

    bool operator==(const with_system_context&) const noexcept = default;

private:
    Executor inner_;
};

// The same executor with its type erased.
template <executor_or_context Target>
boost::asio::any_io_executor erased_executor(Target& target) {
    auto executor = detail::unrefusing_executor(target);
    if constexpr (requires { boost::asio::query(executor, execution::context); })
        return executor;
    else
        return with_system_context(std::move(executor));
}

// The context behind an executor; null if it names none.
template <class Executor>
boost::asio::execution_context* execution_context_of(const Executor& executor) noexcept {
    const auto inner = detail::unrefusing_executor(executor);
    if constexpr (requires {
                      {
                          boost::asio::query(inner, execution::context)
                          } -> std::convertible_to<boost::asio::execution_context&>;
                  })
        return &boost::asio::query(inner, execution::context);
    else
        return nullptr;
}

} // namespace sluice::detail
