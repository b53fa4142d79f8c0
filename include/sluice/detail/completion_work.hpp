#pragma once

#include <sluice/detail/erased_executor.hpp>

#include <boost/asio/associated_executor.hpp>
#include <boost/asio/execution.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/system_executor.hpp>

#include <variant>

namespace sluice::detail {

// The default is named because newer Asio's is an inline executor, which would run the handler on a worker.
template <class Handler>
auto executor_of(const Handler& handler) noexcept {
    return boost::asio::get_associated_executor(handler, boost::asio::system_executor());
}

// Outstanding work on a handler's executor, and the way to hand it a completion that must not run inline.
template <class Executor>
class executor_work {
    static constexpr auto tracked = boost::asio::execution::outstanding_work_t::tracked_t();
    static constexpr auto never_inline = boost::asio::execution::blocking_t::never_t();
    static constexpr bool can_defer = boost::asio::can_require_v<const Executor&, decltype(never_inline)>;

    // Tracking comes last, since each copy of an executor that tracks work changes a shared count.
    static auto keep(const Executor& e) {
        if constexpr (can_defer)
            return boost::asio::prefer(boost::asio::require(e, never_inline), tracked);
        else
            return boost::asio::prefer(e, tracked);
    }

public:
    explicit executor_work(const Executor& e) : executor_(keep(e)) {}

    template <class F, class Allocator>
    void post(F f, const Allocator& allocator) const {
        if constexpr (can_defer && std::is_same_v<Allocator, std::allocator<void>>) {
            executor_.execute(std::move(f));
        } else if constexpr (can_defer) {
            boost::asio::prefer(executor_, boost::asio::execution::allocator(allocator)).execute(std::move(f));
        } else { // such as that of an any_completion_handler
            boost::asio::require(boost::asio::system_executor(), never_inline)
                .execute([e = executor_, f = std::move(f)]() mutable { e.execute(std::move(f)); });
        }
    }

private:
    decltype(keep(std::declval<const Executor&>())) executor_;
};

template <class Executor>
class completion_work : public executor_work<Executor> {
public:
    using executor_work<Executor>::executor_work;
};

// The executor of every coroutine, and of most handlers.
template <>
class completion_work<boost::asio::any_io_executor> {
    using on_loop = executor_work<loop_executor>;
    using on_other = executor_work<boost::asio::any_io_executor>;
    using either = std::variant<on_loop, on_other>;

public:
    explicit completion_work(const boost::asio::any_io_executor& e) : work_(choose(e)) {}

    template <class F, class Allocator>
    void post(F f, const Allocator&) const { // a polymorphic executor takes no allocator
        std::visit([&](const auto& work) { work.post(std::move(f), std::allocator<void>()); }, work_);
    }

private:
    static either choose(const boost::asio::any_io_executor& e) {
        const loop_executor* const loop = loop_in(e);
        return loop ? either(std::in_place_type<on_loop>, *loop) : either(std::in_place_type<on_other>, e);
    }

    either work_;
};

// A Networking TS executor, such as io_context::strand.
template <class Executor>
requires(!boost::asio::execution::is_executor<Executor>::value) class completion_work<Executor> {
public:
    explicit completion_work(const Executor& e) : guard_(e) {}

    template <class F, class Allocator>
    void post(F f, const Allocator& allocator) const {
        guard_.get_executor().post(std::move(f), allocator);
    }

private:
    boost::asio::executor_work_guard<Executor> guard_;
};

} // namespace sluice::detail
