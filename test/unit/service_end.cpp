// Ways for a service to end that depend on which thread gets there last.

#include "support/support.hpp"

#include <sluice/promise.hpp>
#include <sluice/scheduled_executor_service.hpp>

#include <boost/asio/steady_timer.hpp>

using namespace test;

BOOST_AUTO_TEST_SUITE(service_end)

// A service that tells when its destructor has returned.
std::shared_ptr<sluice::executor_service> shared_service(event& destroyed, sluice::options settings) {
    return {new sluice::executor_service(std::move(settings)), [&destroyed](sluice::executor_service* service) {
                delete service;
                destroyed.set();
            }};
}

asio::awaitable<void> pause_for(std::chrono::microseconds length) {
    asio::steady_timer timer(co_await asio::this_coro::executor, length);
    co_await timer.async_wait(asio::use_awaitable);
}

BOOST_AUTO_TEST_CASE(a_service_that_was_never_used_ends_without_a_thread) {
    sluice::executor_service service;
    service.shutdown();
    BOOST_TEST(service.is_terminated());
    BOOST_TEST(service.stats().largest_threads == 0U);
}

BOOST_AUTO_TEST_CASE(every_worker_leaves_after_the_last_delayed_task) {
    sluice::scheduled_executor_service service(sluice::options::fixed(3));
    service.prestart_all_core_threads();
    auto last = service.schedule(20ms, [] { return 1; });
    service.shutdown();
    BOOST_TEST(service.await_termination());
    BOOST_TEST(last.get() == 1);
}

BOOST_AUTO_TEST_CASE(join_does_not_wait_for_periodic_coroutines_that_overlap) {
    sluice::scheduled_executor_service service(sluice::options::fixed(2));
    auto first = service.schedule_at_fixed_rate(0ms, 1us, [] { return pause_for(2000us); });
    auto second = service.schedule_at_fixed_rate(0ms, 1us, [] { return pause_for(3100us); });
    await([&] { return service.stats().completed > 2; });
    service.join();
    BOOST_TEST(first.is_cancelled());
    BOOST_TEST(second.is_cancelled());
}

BOOST_AUTO_TEST_CASE(a_coroutine_task_may_own_its_service) {
    event destroyed;
    event let_go;
    auto service = shared_service(destroyed, sluice::options::fixed(1));
    auto result = service->submit([service, &let_go]() -> asio::awaitable<int> {
        let_go.wait();
        co_await pause_for(1us);
        co_return 1;
    });
    service.reset();
    let_go.set();
    BOOST_TEST(result.get() == 1);
    destroyed.wait();
}

BOOST_AUTO_TEST_CASE(a_continuation_that_termination_cancels_may_own_the_service) {
    event destroyed;
    const blocker busy;
    sluice::promise<void> unkept;
    auto service = shared_service(destroyed, sluice::options::fixed(1));
    busy.occupy(*service, 1, true);
    auto result = unkept.get_future().then(*service, [service] {});
    service->shutdown_now();
    service.reset();
    busy.release();
    destroyed.wait();
    BOOST_CHECK_EQUAL(result.error(), error_code(errc::shut_down));
}

// The worker or the alarm may be the one to find the task overdue.
BOOST_AUTO_TEST_CASE(an_overdue_task_may_own_its_service) {
    for (int round = 0; round < 200; ++round) {
        event destroyed;
        const probe body;
        auto service = shared_service(destroyed, sluice::options::fixed(1));
        const auto due = std::chrono::steady_clock::now() + 500us;
        service->execute([due] {
            while (std::chrono::steady_clock::now() < due) {
            }
        });
        auto late = service->submit({.start_within = due - std::chrono::steady_clock::now()},
                                    [service, run = body.task()] { run(); });
        service.reset();
        destroyed.wait();
        late.wait();
        BOOST_REQUIRE_EQUAL(late.error(), body.runs() == 1 ? error_code() : error_code(errc::expired));
    }
}

BOOST_AUTO_TEST_SUITE_END()
