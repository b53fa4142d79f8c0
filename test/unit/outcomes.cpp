// Every way to lose a task, against every way to wait for it.

#include "support/coroutines.hpp"

#include <sluice/completion_service.hpp>
#include <sluice/package.hpp>
#include <sluice/task_group.hpp>
#include <sluice/when.hpp>

#include <span>

using namespace test;
using sluice::executor_service;

BOOST_AUTO_TEST_SUITE(outcomes)

using body = std::function<void()>;

// Offers the body, waits, and returns the errc that it hears.
struct way_to_wait {
    const char* name;
    error_code (*wait)(executor_service&, const body&);
};

error_code by_async_wait(executor_service& s, const body& f) {
    auto future = s.submit(f);
    event done;
    future.async_wait([&](error_code) { done.set(); });
    done.wait();
    return future.error();
}

error_code by_async_submit(executor_service& s, const body& f) {
    event done;
    error_code heard;
    s.async_submit(f, [&](const std::exception_ptr& e) { heard = code_of(e), done.set(); });
    done.wait();
    return heard;
}

error_code by_group(executor_service& s, const body& f) {
    sluice::task_group g(s);
    g.run(f);
    g.wait();
    return {};
}

error_code by_completion_service(executor_service& s, const body& f) {
    sluice::completion_service<void> c(s);
    c.submit(f);
    return c.take().error();
}

coroutine<> as_coroutine(const body& f) {
    return [f]() -> asio::awaitable<void> {
        co_await yield_once();
        f();
    };
}

error_code by_get(const sluice::future<void>& future) {
    return future.get(), error_code();
}

error_code by_package(executor_service& s, const body& f) {
    auto [task, future] = sluice::package(f);
    s.execute(std::move(task));
    return by_get(future);
}

error_code by_then(executor_service& s, const body& f) {
    sluice::thread_pool elsewhere(1);
    return by_get(s.submit(f).then(elsewhere, nothing));
}

error_code by_recover(executor_service& s, const body& f) {
    sluice::thread_pool elsewhere(1);
    error_code heard;
    s.submit(f).recover(elsewhere, [&](const std::exception_ptr& e) { heard = code_of(e); }).get();
    return heard;
}

error_code by_async_get(executor_service& s, const body& f) {
    event done;
    error_code heard;
    s.submit(f).async_get([&](const std::exception_ptr& e) { heard = code_of(e), done.set(); });
    done.wait();
    return heard;
}

error_code by_when_any(executor_service& s, const body& f) {
    std::vector<sluice::future<void>> one;
    one.push_back(s.submit(f));
    return by_get(sluice::when_any(std::move(one)));
}

error_code by_group_of_coroutines(executor_service& s, const body& f) {
    sluice::task_group g(s);
    g.run(as_coroutine(f));
    g.wait();
    return {};
}

const way_to_wait ways[] = {
    {"get", [](executor_service& s, const body& f) { return s.submit(f).get(), error_code(); }},
    {"timed get", [](executor_service& s, const body& f) { return s.submit(f).get(1h), error_code(); }},
    {"async_wait", by_async_wait},
    {"async_submit", by_async_submit},
    {"invoke_all", [](executor_service& s, const body& f) { return s.invoke_all(std::vector{f}).at(0).error(); }},
    {"invoke_any", [](executor_service& s, const body& f) { return s.invoke_any(std::vector{f}), error_code(); }},
    {"group", by_group},
    {"completion service", by_completion_service},
    {"package", by_package},
    {"then", by_then},
    {"recover", by_recover},
    {"async_get", by_async_get},
    {"when_all", [](executor_service& s, const body& f) { return sluice::when_all(s.submit(f)).get(), error_code(); }},
    {"when_any", by_when_any},
    {"get of a coroutine", [](executor_service& s, const body& f) { return by_get(s.submit(as_coroutine(f))); }},
    {"group of coroutines", by_group_of_coroutines}};

using tally = std::uint64_t sluice::statistics::*;

// `before` prepares the service. If that leaves room, `after` loses the task once it is queued.
void check_all(const sluice::rejection_handler& policy, errc expected, tally counter, auto before, auto after) {
    for (const sluice::queue& q : bounded_queues(1)) {
        for (const way_to_wait& way : ways) {
            BOOST_TEST_INFO_SCOPE(way.name);
            executor_service s({.core_threads = 1, .queue = q, .on_reject = policy});
            const blocker hold;
            hold.occupy(s);
            const bool has_room = before(s);
            const probe p;
            error_code heard;
            std::thread waiter([&] {
                if (const error_code thrown = thrown_by([&] { heard = way.wait(s, p.task()); }))
                    heard = thrown;
            });
            if (has_room) {
                await([&] { return s.stats().queued == 1; });
                after(s);
            }
            waiter.join();
            BOOST_CHECK_EQUAL(heard, error_code(expected));
            BOOST_TEST(p.runs() == 0);
            BOOST_CHECK(p.released());
            hold.release();
            s.wait_idle();
            BOOST_CHECK_EQUAL(s.stats().*counter, 1U);
            BOOST_CHECK(adds_up(s.stats()));
        }
    }
}

constexpr auto fill = [](executor_service& s) { return s.execute(nothing), false; };
constexpr auto leave_room = [](executor_service&) { return true; };

BOOST_AUTO_TEST_CASE(refused) {
    check_all(sluice::reject::abort, errc::queue_full, &sluice::statistics::rejected, fill, leave_room);
}

BOOST_AUTO_TEST_CASE(discarded) {
    check_all(sluice::reject::discard, errc::queue_full, &sluice::statistics::rejected, fill, leave_room);
}

BOOST_AUTO_TEST_CASE(discarded_after_shutdown) {
    const auto shut_down = [](executor_service& s) { return s.shutdown(), false; };
    check_all(sluice::reject::caller_runs, errc::shut_down, &sluice::statistics::rejected, shut_down, leave_room);
}

BOOST_AUTO_TEST_CASE(evicted) {
    check_all(sluice::reject::discard_oldest, errc::evicted, &sluice::statistics::evicted, leave_room, fill);
}

BOOST_AUTO_TEST_CASE(handed_back_and_dropped) {
    check_all(sluice::reject::abort, errc::shut_down, &sluice::statistics::drained, leave_room,
              [](executor_service& s) { s.shutdown_now(); });
}

BOOST_AUTO_TEST_CASE(shed) {
    for (const way_to_wait& way : ways) {
        BOOST_TEST_INFO_SCOPE(way.name);
        executor_service s({.core_threads = 1, .shed = sluice::shedding{1ms, 1ms}});
        const blocker hold;
        hold.occupy(s);
        const probe p;
        error_code heard;
        const error_code thrown = thrown_by([&] { heard = way.wait(s, p.task()); });
        BOOST_TEST((thrown ? thrown : heard) == errc::expired);
        BOOST_TEST(p.released());
        BOOST_TEST(s.stats().expired == 1U);
    }
}

// Bulk calls have no handle to cancel by, so the waiter is itself a task, and is asked to stop.
BOOST_AUTO_TEST_CASE(cancelled) {
    executor_service s({.core_threads = 1});
    executor_service waiters;
    const blocker hold;
    hold.occupy(s);
    const probe p;
    for (const way_to_wait& way : std::span(ways).subspan(4, 3)) {
        error_code heard;
        auto waiter = waiters.submit([&] { heard = thrown_by([&] { way.wait(s, p.task()); }); });
        await([&] { return s.stats().queued == 1; });
        waiter.cancel_and_wait();
        BOOST_TEST(heard == errc::cancelled);
        BOOST_CHECK(p.released());
    }

    sluice::completion_service<void> c(s);
    const auto f = c.submit(p.task());
    event notified;
    f.async_wait([&](error_code) { notified.set(); });
    error_code heard[3];
    race([&] { heard[0] = thrown_by([&] { f.get(); }); }, [&] { heard[1] = thrown_by([&] { f.get(1h); }); },
         [&] { heard[2] = c.take().error(); }, [&] { f.cancel(); });
    BOOST_CHECK(notified.wait());
    BOOST_TEST(std::count(heard, heard + 3, errc::cancelled) == 3);
    BOOST_TEST(p.runs() == 0);
    BOOST_CHECK(p.released());
    BOOST_TEST(s.stats().cancelled == 4);
    BOOST_CHECK(adds_up(s.stats()));
}

// The destructor runs what it has accepted; the tasks that it will not run were handed back before.
BOOST_AUTO_TEST_CASE(pool_destroyed) {
    for (const bool handed_back : {false, true}) {
        for (const way_to_wait& way : ways) {
            BOOST_TEST_INFO_SCOPE(way.name);
            auto s = std::make_unique<executor_service>(sluice::options::single());
            const blocker hold;
            hold.occupy(*s);
            const probe p;
            error_code heard;
            std::thread waiter([&, &service = *s] {
                if (const error_code thrown = thrown_by([&] { heard = way.wait(service, p.task()); }))
                    heard = thrown;
            });
            await([&] { return s->stats().queued == 1; });
            auto left = handed_back ? s->shutdown_now() : std::vector<sluice::task>();
            hold.release();
            s.reset();
            left.clear();
            waiter.join();
            if (!handed_back && std::string_view(way.name).find("coroutine") != std::string_view::npos) {
                BOOST_TEST(p.released());
                // It is asked to stop, unless the worker gets it to its end first.
                BOOST_TEST(heard == (p.runs() == 1 ? error_code() : errc::cancelled));
                continue;
            }
            BOOST_TEST(heard == (handed_back ? errc::shut_down : error_code()));
            BOOST_TEST(p.runs() == !handed_back);
        }
    }
}

BOOST_AUTO_TEST_SUITE_END()
