// Calling a pool from the code that it calls, and destroying it from there.

#include "support/support.hpp"

#include <sluice/sluice.hpp>

#include <boost/asio/detached.hpp>
#include <boost/asio/steady_timer.hpp>

using namespace test;

BOOST_AUTO_TEST_SUITE(reentrancy)

using service = sluice::scheduled_executor_service;

// Calls `f` when the last copy goes.
template <class F>
auto on_destruction(F f) {
    return std::shared_ptr<void>(nullptr, [f](void*) { f(); });
}

const std::vector<std::function<void()>> one_task = {nothing};

// A hook that waits for its own pool needs a second worker, and the service below has one to spare.
void (*const members[])(service&) = {
    [](service& s) { s.execute(nothing); },
    [](service& s) { asio::post(s, nothing), asio::dispatch(s, nothing), asio::defer(s, nothing); },
    [](service& s) { s.submit({.label = "x", .timeout = 1h}, nothing).cancel_and_wait(); },
    [](service& s) { s.try_submit(nothing).wait(); },
    [](service& s) { s.invoke_all(one_task), s.invoke_any(one_task); },
    [](service& s) { s.async_submit(nothing, asio::detached), s.async_post(nothing, asio::detached); },
    [](service& s) { s.async_await_termination(asio::detached), s.async_drain(1ms, asio::detached); },
    [](service& s) { s.schedule(0s, nothing), s.schedule_at_fixed_rate(0s, 1h, nothing).cancel(); },
    [](service& s) { s.set_shutdown_policy(s.get_shutdown_policy()); },
    [](service& s) { s.shutdown(); },
    [](service& s) { s.shutdown_now(); },
    [](service& s) { s.await_termination(1ms); },
    [](service& s) { s.wait_idle(); },
    [](service& s) { s.prestart_core_thread(), s.prestart_all_core_threads(), s.evict_oldest(); },
    [](service& s) { s.set_max_threads(s.max_threads() + 1), s.set_core_threads(s.core_threads() + 1); },
    [](service& s) { s.set_keep_alive(s.keep_alive() / 2), s.allow_core_timeout(!s.allow_core_timeout()); },
    [](service& s) { s.workers(), sluice::prometheus_text(s); },
};

enum class place {
    task,
    continuation,
    ran_capture,
    cancelled_capture,
    dropped_capture,
    before_task,
    after_task,
    on_error,
    on_thread_start,
    on_thread_stop,
    on_terminated,
    on_reject,
    count
};

BOOST_AUTO_TEST_CASE(every_member_from_every_place_works_or_throws_a_sluice_error) {
    for (int p = 0; p < static_cast<int>(place::count); ++p) {
        for (const auto& member : members) {
            BOOST_TEST_INFO_SCOPE("place " << p << ", member " << &member - members);
            std::atomic<bool> begun{false};
            event returned;
            service* self = nullptr;
            const auto at = [&](place here) {
                return [&, here](auto&&...) {
                    if (static_cast<int>(here) == p && !begun.exchange(true))
                        thrown_by([&] { member(*self); }), returned.set();
                };
            };
            service s({.core_threads = 3,
                       .on_reject = at(place::on_reject),
                       .on_error = at(place::on_error),
                       .on_thread_start = at(place::on_thread_start),
                       .on_thread_stop = at(place::on_thread_stop),
                       .before_task = at(place::before_task),
                       .after_task = at(place::after_task),
                       .on_terminated = at(place::on_terminated),
                       .timings = true});
            self = &s;
            s.execute(at(place::task));
            s.execute(explode);
            s.execute([c = on_destruction(at(place::ran_capture))] {});
            asio::defer(s, at(place::continuation));
            thrown_by([&] { s.schedule(1h, [c = on_destruction(at(place::cancelled_capture))] {}).cancel(); });
            s.wait_idle();
            s.shutdown();
            s.execute([c = on_destruction(at(place::dropped_capture))] {});
            BOOST_CHECK(returned.wait());
            BOOST_CHECK(s.await_termination());
        }
    }
}

BOOST_AUTO_TEST_CASE(even_a_moved_from_callable_is_destroyed_outside_the_locks) {
    static std::atomic<int> depth{0};
    struct noisy {
        ~noisy() {
            if (depth++ == 0)
                thrown_by([this] { asio::post(*pool, nothing); });
            --depth;
        }
        void operator()() const {}
        sluice::executor_service* pool;
    };
    for (const auto& q : bounded_queues(100)) {
        sluice::executor_service s({.core_threads = 1, .queue = q});
        for (int i = 0; i < 5; ++i)
            asio::post(s, noisy{&s}), s.submit(noisy{&s}).cancel();
        s.wait_idle();
        BOOST_TEST(s.stats().submitted > 10);
        BOOST_CHECK(adds_up(s.stats()));
    }
}

BOOST_AUTO_TEST_CASE(a_destructor_may_post_during_teardown) {
    const probe p;
    {
        sluice::thread_pool pool(2);
        pool.stop();
        pool.join();
        asio::post(pool, [c = on_destruction([&] { asio::post(asio::make_strand(pool), p.task()); })] {});
    }
    BOOST_TEST(p.runs() == 0);
    BOOST_CHECK(p.released());
}

BOOST_AUTO_TEST_CASE(a_thread_factory_may_call_its_service) {
    sluice::executor_service* self = nullptr;
    error_code inner;
    sluice::executor_service s({.core_threads = 1, .thread_factory = [&](auto, std::function<void()> body) {
                                    inner = self->try_submit(nothing).error();
                                    return std::thread(std::move(body));
                                }});
    self = &s;
    s.submit(nothing).get();
    BOOST_CHECK(inner == errc::thread_start_failed);
}

// `start(pool, f)` has the pool run `f`, which destroys it.
template <class Pool>
void destroy_from_inside(std::unique_ptr<Pool> pool, auto start) {
    event started;
    event destroyed;
    std::atomic<bool> thread_ended{false};
    start(*pool, [&] {
        started.wait();
        thread_local std::shared_ptr<void> farewell;
        farewell = on_destruction([&] { thread_ended = true; });
        pool.reset();
        destroyed.set();
    });
    started.set();
    BOOST_CHECK(destroyed.wait());
    BOOST_CHECK(!pool);
    await([&] { return thread_ended.load(); });
}

BOOST_AUTO_TEST_CASE(a_pool_may_be_destroyed_by_its_own_task) {
    for (const int threads : {1, 3}) {
        const auto make = [&] { return std::make_unique<service>(sluice::options::fixed(threads)); };
        const probe accepted;
        destroy_from_inside(make(), [&](service& s, auto f) {
            s.submit(f);
            for (int i = 0; i < 10; ++i)
                s.execute(accepted.task()), s.schedule(0s, accepted.task());
        });
        BOOST_CHECK_EQUAL(accepted.runs(), 20);
        destroy_from_inside(make(), [](service& s, auto f) { s.schedule(0s, f); });
        destroy_from_inside(make(), [](service& s, auto f) { asio::defer(s, f); });
        destroy_from_inside(make(), [](service& s, auto f) { s.execute([c = on_destruction(f)] {}); });
        destroy_from_inside(std::make_unique<sluice::thread_pool>(threads),
                            [](auto& pool, auto f) { asio::post(pool, f); });
    }
    destroy_from_inside(std::make_unique<sluice::timer>(), [](auto& t, auto f) { t.schedule(0s, 1ms, f); });
}

BOOST_AUTO_TEST_CASE(groups_and_work_guards_outlive_the_service) {
    auto s = std::make_unique<sluice::executor_service>();
    const auto guard = asio::make_work_guard(*s);
    sluice::task_group g(*s);
    sluice::completion_service<int> c(*s);
    g.run(explode);
    c.submit([] { return 1; });
    s.reset();
    BOOST_CHECK_THROW(g.wait(), boom);
    BOOST_CHECK_EQUAL(c.take().get(), 1);
    const probe p;
    asio::defer(guard.get_executor(), p.task());
    BOOST_TEST(p.runs() == 0);
    BOOST_CHECK(p.released());
}

BOOST_AUTO_TEST_SUITE_END()
