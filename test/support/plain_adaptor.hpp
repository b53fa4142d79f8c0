#pragma once

#include <boost/asio/execution.hpp>
#include <boost/asio/execution_context.hpp>
#include <boost/asio/post.hpp>

namespace test {

// An executor such as a user writes to trace handlers. It does not forward outstanding_work.
template <class Executor>
class plain_adaptor {
public:
    explicit plain_adaptor(Executor inner) noexcept : inner_(std::move(inner)) {}

    boost::asio::execution_context& query(boost::asio::execution::context_t context) const noexcept {
        return boost::asio::query(inner_, context);
    }
    static constexpr auto query(boost::asio::execution::blocking_t) noexcept {
        return boost::asio::execution::blocking.never;
    }
    void execute(auto f) const { boost::asio::post(inner_, std::move(f)); }
    bool operator==(const plain_adaptor&) const noexcept = default;

private:
    Executor inner_;
};

} // namespace test
