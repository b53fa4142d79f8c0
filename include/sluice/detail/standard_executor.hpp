#pragma once

#include <sluice/detail/config.hpp>

#include <boost/asio/execution.hpp>
#include <boost/asio/executor_work_guard.hpp>

#include <optional>

namespace sluice::detail {

template <class Executor>
concept networking_ts_executor =
    boost::asio::is_executor<Executor>::value && !boost::asio::execution::is_executor<Executor>::value;

// Gives one, such as io_context::strand, the interface that any_io_executor asks for.
template <networking_ts_executor Executor>
class standard_executor {
public:
    explicit standard_executor(const Executor& inner) noexcept : inner_(inner) {}
    standard_executor(const standard_executor&) noexcept = default;

    standard_executor require(boost::asio::execution::blocking_t::never_t) const noexcept { return *this; }
    standard_executor require(boost::asio::execution::outstanding_work_t::tracked_t) const noexcept {
        standard_executor tracked(inner_);
        tracked.work_.emplace(inner_);
        return tracked;
    }

    auto& query(boost::asio::execution::context_t) const noexcept { return inner_.context(); }
    static constexpr boost::asio::execution::blocking_t query(boost::asio::execution::blocking_t) noexcept {
        return boost::asio::execution::blocking.never;
    }

    template <class F>
    void execute(F&& f) const {
        inner_.post(std::forward<F>(f), std::allocator<void>());
    }

    bool operator==(const standard_executor& other) const noexcept { return inner_ == other.inner_; }

private:
    Executor inner_;
    std::optional<boost::asio::executor_work_guard<Executor>> work_;
};

} // namespace sluice::detail
