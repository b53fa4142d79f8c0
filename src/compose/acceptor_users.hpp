#pragma once

#include "task/serial_queue.hpp"

#include <boost/asio/execution_context.hpp>

#include <map>

namespace sluice::detail {

// The loops of one context that are under way, by acceptor. An acceptor's share a strand, since one may close it.
template <class Loop>
class acceptor_users final : public boost::asio::execution_context::service {
public:
    static inline boost::asio::execution_context::id id;

    explicit acceptor_users(boost::asio::execution_context& owner) : service(owner) {}

    // Sets `strand`, before any other loop can find this one. `executor` is the acceptor's.
    void join(const void* acceptor, Loop& loop, boost::asio::any_io_executor& strand,
              const boost::asio::any_io_executor& executor) {
        const std::lock_guard lock(mutex_);
        const auto other = users_.find(acceptor);
        strand = other == users_.end() ? serial_queue::make_strand(executor) : *other->second.strand;
        users_.emplace(acceptor, user{&loop, &strand});
    }

    void leave(const Loop& loop) noexcept {
        const std::lock_guard lock(mutex_);
        std::erase_if(users_, [&](const auto& each) { return each.second.loop == &loop; });
    }

    // Null if `loop` is the only one.
    std::shared_ptr<Loop> other_than(const Loop& loop, const void* acceptor) noexcept {
        const std::lock_guard lock(mutex_);
        for (auto [each, end] = users_.equal_range(acceptor); each != end; ++each) {
            if (each->second.loop != &loop)
                return each->second.loop->weak_from_this().lock();
        }
        return nullptr;
    }

private:
    struct user {
        Loop* loop;
        const boost::asio::any_io_executor* strand;
    };

    void shutdown() override {}

    std::mutex mutex_;
    std::multimap<const void*, user> users_;
};

} // namespace sluice::detail
