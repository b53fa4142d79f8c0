#pragma once

// A context that lives for a moment beside the service under test, and is destroyed with work under way.

#include "subject.hpp"
#include "support/hosts.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>

namespace storm {

// A completion handler that may go with its context instead of being called.
struct mortal_handler {
    void operator()(auto&&...) {
        require(std::exchange(alive, nullptr) != nullptr, "a handler is called at most once");
    }

    std::shared_ptr<int> alive;
};

inline asio::awaitable<void> await_offload(sluice::task_service& service, body work, int request,
                                           [[maybe_unused]] mortal_handler own) {
    request_id = request;
    co_await service.async_submit(std::move(work));
}

// Keeps an executor until its context's threads have ended. The copies of an any_io_executor may share a count that
// Asio orders with a fence, which ThreadSanitizer cannot see, so it would report a loop that dropped the last copy.
struct executor_keeper : asio::execution_context::service {
    explicit executor_keeper(asio::execution_context& context) : service(context) {}
    void shutdown() override { executor = nullptr; }

    static inline asio::execution_context::id id;
    asio::any_io_executor executor;
};

inline void visit(dice& d, ledger& book, sluice::task_service& service, const std::function<body()>& make_task) {
    const auto handlers = std::make_shared<int>();
    std::vector<sluice::future<int>> futures;
    {
        test::host visitor(test::host::all.at(d.next() % test::host::all.size()), expect_injected);
        const asio::any_io_executor executor = d.chance(30) ? asio::make_strand(visitor.executor) : visitor.executor;
        asio::use_service<executor_keeper>(asio::query(executor, asio::execution::context)).executor = executor;
        sluice::limiter own(executor, {.limit = 2, .on_error = expect_injected});
        sluice::scheduler scheduler(executor, expect_injected);
        const auto coroutine = [&] {
            return coroutine_body(book, {.is_in_service = false}, d.one_of({0us, 20us, 100'000us}));
        };
        for (int n = 1 + d.below(4); n > 0; --n) {
            service.async_submit(make_task(), asio::bind_executor(executor, mortal_handler{handlers}));
            asio::co_spawn(executor, await_offload(service, make_task(), request_id, {handlers}), asio::detached);
            futures.push_back(own.submit({.timeout = d.below(300) * 1us}, coroutine()));
            futures.push_back(scheduler.schedule(d.below(100) * 1us, coroutine()));
            futures.push_back(sluice::submit(executor, coroutine()));
            futures.back().async_wait(asio::bind_executor(executor, mortal_handler{handlers}));
        }
        std::this_thread::sleep_for(d.below(200) * 1us);
        if (d.chance(50))
            visitor.stop();
    }
    require(handlers.use_count() == 1, "a handler goes with its context");
    for (const sluice::future<int>& f : futures)
        f.wait();
}

} // namespace storm
