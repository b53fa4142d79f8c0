#pragma once

#include <sluice/detail/config.hpp>

#include <boost/asio/associated_executor.hpp>
#include <boost/asio/execution.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/system_executor.hpp>

namespace sluice::detail {

// The default is named because newer Asio's is an inline executor, which would run the handler on a worker.
template <class Handler>
auto executor_of(const Handler& handler) noexcept {
    return boost::asio::get_associated_executor(handler, boost::asio::system_executor());
}

// Outstanding work on a handler's executor, and the way to hand it a completion that must not run inline.
template <class Executor>
class completion_work {
    static constexpr auto tracked = boost::asio::execution::outstanding_work_t::tracked_t();
    static constexpr auto never_inline = boost::asio::execution::blocking_t::never_t();

public:
    explicit completion_work(const Executor& e) : executor_(boost::asio::prefer(e, tracked)) {}

    template <class F, class Allocator>
    void post(F f, const Allocator& allocator) const {
        if constexpr (boost::asio::can_require_v<const tracking&, decltype(never_inline)>) {
            boost::asio::prefer(boost::asio::require(executor_, never_inline),
                                boost::asio::execution::allocator(allocator))
                .execute(std::move(f));
        } else { // such as that of an any_completion_handler
            boost::asio::require(boost::asio::system_executor(), never_inline)
                .execute([e = executor_, f = std::move(f)]() mutable { e.execute(std::move(f)); });
        }
    }

private:
    using tracking = std::decay_t<decltype(boost::asio::prefer(std::declval<const Executor&>(), tracked))>;
    tracking executor_;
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
