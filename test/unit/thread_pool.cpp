// What thread_pool adds to Asio's, and the fairness of both pools.

#include "support/support.hpp"

#include <sluice/package.hpp>
#include <sluice/submit.hpp>

#include <boost/asio/defer.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>

#include "support/plain_adaptor.hpp"

#include <deque>

using namespace test;

struct unordered_pool : sluice::thread_pool {
    explicit unordered_pool(int threads) : thread_pool({.threads = threads, .order = sluice::order::any}) {}
};

BOOST_AUTO_TEST_SUITE(thread_pool)

using both_orders = std::tuple<sluice::thread_pool, unordered_pool>;

// The workers have gone to sleep before there was a reactor, and are still waking up when the task is posted.
BOOST_AUTO_TEST_CASE(wait_idle_waits_for_a_task_posted_just_after_the_first_io_object) {
    for (int round = 0; round < 200; ++round) {
        const probe p;
        sluice::thread_pool pool(1 + round % 3);
        pool.wait_idle();
        const asio::steady_timer timer(pool);
        asio::post(pool, p.task());
        pool.wait_idle();
        BOOST_REQUIRE_EQUAL(p.runs(), 1);
    }
}

#ifndef BOOST_ASIO_HAS_IOCP // a completion port has a thread of Asio's, and that handler runs there
BOOST_AUTO_TEST_CASE(wait_idle_waits_for_a_resolvers_handler_that_runs_inline) {
    sluice::thread_pool pool(2);
    asio::ip::tcp::resolver resolver(pool);
    event entered;
    std::atomic<bool> has_returned{false};
    const auto handler = [&](error_code, const asio::ip::tcp::resolver::results_type&) {
        entered.set();
        std::this_thread::sleep_for(20ms); // a wait that is too short can only hide the fault
        has_returned = true;
    };
    resolver.async_resolve("127.0.0.1", "80", asio::bind_executor(asio::system_executor(), handler));
    entered.wait();
    pool.wait_idle();
    BOOST_CHECK(has_returned);
}
#endif

BOOST_AUTO_TEST_CASE(wait_idle_ignores_io_and_leaves_the_pool_usable) {
    std::atomic<int> errors{0};
    sluice::thread_pool pool(3, "calc", count_into(errors));
    asio::steady_timer timer(pool, 1h);
    timer.async_wait([](error_code) {});
    const probe p;
    for (int round = 1; round <= 200; ++round) {
        asio::post(pool, [&] { asio::post(pool, p.task()); });
        pool.wait_idle();
        BOOST_REQUIRE_EQUAL(p.runs(), round);
    }
    asio::post(pool, explode);
    asio::post(pool, [&] { asio::dispatch(pool, explode); });
    pool.wait_idle();
    const sluice::statistics s = pool.stats();
    BOOST_CHECK_EQUAL(errors, 2);
    BOOST_CHECK_EQUAL(s.failed, 1U);
    BOOST_CHECK_EQUAL(s.completed, 402U);
    BOOST_CHECK_EQUAL(s.submitted, 402U);
    BOOST_CHECK(adds_up(s));
    BOOST_CHECK_EQUAL(s.threads, 3U);
    BOOST_CHECK_EQUAL(s.largest_threads, 3U);
    BOOST_CHECK_EQUAL(pool.name(), "calc");
}

BOOST_AUTO_TEST_CASE(a_completion_or_a_deferred_function_is_one_task_and_fails_as_one) {
    std::atomic<int> errors{0};
    sluice::thread_pool pool(2, "", count_into(errors));
    asio::steady_timer timer(pool, 0s);
    timer.async_wait([&](error_code) {
        asio::defer(pool, explode);
        explode();
    });
    pool.join();
    BOOST_CHECK_EQUAL(errors, 2);
    BOOST_CHECK_EQUAL(pool.stats().failed, 2U);
    BOOST_CHECK_EQUAL(pool.stats().completed, 2U);
}

BOOST_AUTO_TEST_CASE(a_completion_may_destroy_the_pool) {
    const probe p;
    auto pool = std::make_unique<sluice::thread_pool>(2);
    auto timer = std::make_unique<asio::steady_timer>(*pool, 0s);
    event begun;
    event destroyed;
    timer->async_wait([&](error_code) {
        begun.wait();
        asio::defer(*pool, p.task());
        pool->stop();
        timer.reset();
        pool.reset();
        destroyed.set();
    });
    begun.set();
    destroyed.wait();
    BOOST_CHECK_EQUAL(p.runs(), 0);
    BOOST_CHECK(p.released());
}

BOOST_AUTO_TEST_CASE(options_reach_the_threads) {
    constexpr std::size_t stack_size = 40 << 20; // well above the usual 8 MB
    journal<std::string> steps;

    sluice::thread_pool pool({.name = "cpu",
                              .threads = 1,
                              .on_error = [&](const std::exception_ptr&) { steps.add("error"); },
                              .on_thread_start = [&] { steps.add("start"), explode(); },
                              .on_thread_stop = steps.adding("stop"),
                              .stack_size = stack_size});
    asio::post(pool, steps.adding("task"));
    const std::size_t size = sluice::submit(pool, own_stack_size).get();
    pool.join();
    CHECK_ITEMS(steps.items(), "start", "error", "task", "stop");
    BOOST_CHECK_GE(size, stack_size);
    BOOST_CHECK_EQUAL(pool.name(), "cpu");
    BOOST_CHECK_EQUAL(sluice::thread_pool({.name = "unsized"}).stats().threads, sluice::thread_pool().stats().threads);
}

BOOST_AUTO_TEST_CASE(bad_arguments) {
    CHECK_INVALID(sluice::thread_pool(-1), "threads");
    CHECK_INVALID(sluice::thread_pool({.threads = -1}), "threads");
    CHECK_INVALID(sluice::thread_pool({.order = static_cast<sluice::order>(2)}), "order");
    CHECK_INVALID(sluice::thread_pool({.stack_size = -1}), "stack_size");
    CHECK_INVALID(sluice::thread_pool({.stack_size = 1}), "stack_size");
    BOOST_CHECK_THROW(sluice::thread_pool(1ULL << 31), std::out_of_range);
    BOOST_CHECK_THROW(sluice::thread_pool(1'000'000'000), std::system_error);
    sluice::thread_pool pool(1);
    CHECK_INVALID(asio::post(pool, std::function<void()>()), "empty");
}

BOOST_AUTO_TEST_CASE_TEMPLATE(an_attached_thread_is_counted_and_steals, Pool, both_orders) {
    Pool pool(2);
    const blocker hold;
    const probe p;
    asio::post(pool, hold.task());
    hold.await_started();
    asio::post(pool, [&] { asio::post(pool, p.task()), hold.task()(); });
    hold.await_started(2);
    std::thread helper([&] { pool.attach(); });
    await([&] { return p.runs() == 1; });
    BOOST_CHECK_EQUAL(pool.stats().threads, 3U);
    hold.release();
    pool.join();
    helper.join();
    BOOST_CHECK_EQUAL(pool.stats().completed, 3U);
    BOOST_CHECK_EQUAL(pool.stats().largest_threads, 3U);
    BOOST_CHECK_EQUAL(pool.stats().threads, 0U);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_deep_tree_and_a_wide_fan_lose_nothing, Pool, both_orders) {
    Pool pool(3);
    std::atomic<int> leaves{0};
    const std::function<void(int, int)> grow = [&](int depth, int width) {
        leaves += depth == 0;
        for (int i = 0; depth > 0 && i < width; ++i)
            asio::post(pool, [&grow, depth, width] { grow(depth - 1, width); });
    };
    asio::post(pool, [&] { grow(15, 2), grow(1, 5000); });
    pool.join();
    BOOST_CHECK_EQUAL(leaves, 32768 + 5000);
    BOOST_CHECK(adds_up(pool.stats()));
    BOOST_CHECK_EQUAL(pool.stats().queued, 0U);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(the_destructor_releases_what_a_worker_posted, Pool, both_orders) {
    const probe p;
    {
        Pool pool(2);
        const auto post_many = [&] {
            pool.stop();
            for (int i = 0; i < 1000; ++i)
                asio::post(pool, p.task());
        };
        sluice::submit(pool, post_many).get();
    }
    BOOST_CHECK(p.released());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_task_posted_while_a_handler_destroys_the_pool_settles_at_once, Pool, both_orders) {
    auto pool = std::make_unique<Pool>(2);
    const auto executor = pool->get_executor();
    error_code outcome;
    const auto post_and_read = [&] {
        auto packaged = sluice::package(nothing);
        asio::post(executor, std::move(packaged.first));
        outcome = thrown_by([&] { packaged.second.get(0s); });
    };
    event begun, destroyed;
    asio::post(executor, [&] {
        begun.wait();
        pool->stop();
        asio::post(executor, [owned = on_destruction(post_and_read)] {});
        pool.reset();
        destroyed.set();
    });
    begun.set();
    destroyed.wait();
    BOOST_TEST(outcome == error_code(errc::shut_down));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(fairness)

struct service_of : sluice::executor_service {
    explicit service_of(int threads) : executor_service(sluice::options::fixed(threads)) {}
};
using pools = std::tuple<sluice::thread_pool, unordered_pool, service_of>;

auto never_refusing(sluice::thread_pool& pool) {
    return pool.get_executor();
}

auto never_refusing(sluice::executor_service& service) {
    return service.io_executor();
}

// await(), for a check: starvation is then a failure of the case, which goes on to release its workers.
template <class Predicate>
bool reached_soon(Predicate reached) {
    const auto limit = std::chrono::steady_clock::now() + 1min;
    await([&] { return reached() || std::chrono::steady_clock::now() > limit; });
    return reached();
}

template <class Executor>
struct reposter {
    void operator()() const {
        if (!*done)
            asio::post(executor, *this);
    }
    Executor executor;
    std::atomic<bool>* done;
};

template <class Executor>
void repost_until(std::atomic<bool>& done, const Executor& executor, int chains = 1) {
    for (int i = 0; i < chains; ++i)
        asio::post(executor, reposter<Executor>{executor, &done});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(what_a_blocked_worker_posted_or_fetched_is_reachable, Pool, pools) {
    for (const int rival_chains : {0, 1, 1000}) {
        std::atomic<bool> done{false};
        const probe p;
        Pool pool(2);
        const blocker gate;
        const blocker hold;
        asio::post(pool, gate.task());
        asio::post(pool, gate.task());
        gate.await_started(2);
        // Whoever fetches the first of these takes a batch of the others with it.
        asio::post(pool, [&] { asio::post(pool, p.task()), hold.task()(); });
        for (int i = 0; i < 100; ++i)
            asio::post(pool, p.task());
        repost_until(done, pool.get_executor(), rival_chains);
        gate.release();
        await([&] { return p.runs() == 101; });
        done = true;
        hold.release();
        pool.wait_idle();
        BOOST_CHECK(p.released());
    }
}

BOOST_AUTO_TEST_CASE(a_stream_of_outside_posts_does_not_hide_a_blocked_workers_child) {
    unordered_pool pool(2);
    const blocker hold;
    const probe child;
    std::atomic<int> posted{0};
    // Each one ends only when its successor is queued, so the worker is never without outside work.
    const auto link = [&](int n) { return [&, n] { await([&] { return posted > n || child.runs() > 0; }); }; };
    event go;
    asio::post(pool, [&] { go.wait(), asio::post(pool, child.task()), hold.task()(); });
    await([&] { return pool.stats().active == 1; });
    for (int n = 1; child.runs() == 0; ++n) {
        asio::post(pool, link(n));
        posted = n;
        await([&] { return pool.stats().queued <= (n > 1 ? 1U : 0U) || child.runs() > 0; });
        go.set();
    }
    hold.release();
    pool.wait_idle();
    BOOST_CHECK_EQUAL(child.runs(), 1);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(reposting_starves_neither_outside_posts_nor_io, Pool, pools) {
    for (const int threads : {1, 2}) {
        std::atomic<bool> done{false};
        Pool pool(threads);
        repost_until(done, pool.get_executor(), 600);
        repost_until(done, asio::any_io_executor(pool.get_executor()), 4); // on a service, continuations
        const probe posted;
        const probe fired;
        asio::post(pool, posted.task());
        asio::steady_timer timer(pool, 1ms);
        timer.async_wait([f = fired.task()](error_code) { f(); });
        BOOST_CHECK(reached_soon([&] { return posted.runs() == 1; }));
        BOOST_CHECK(reached_soon([&] { return fired.runs() == 1; }));
        done = true;
        pool.wait_idle();
    }
}

// Each job posts itself again, and with `forks` a short task as well, which makes the worker go depth first. The other
// thread is held, so the counts do not depend on how the two are scheduled.
BOOST_AUTO_TEST_CASE(in_any_order_every_job_gets_a_turn) {
    for (const bool forks : {false, true}) {
        BOOST_TEST_INFO_SCOPE("forks: " << forks);
        std::vector<int> turns(2000);
        int total = 0;
        std::atomic<bool> done{false};
        unordered_pool pool(2);
        const blocker hold;
        asio::post(pool, hold.task());
        hold.await_started();
        const std::function<void(std::size_t)> post_job = [&](std::size_t job) {
            asio::post(pool, [&, job] {
                if (done)
                    return;
                ++turns[job];
                if (forks)
                    asio::post(pool, nothing);
                post_job(job);
                if (++total == (forks ? 100'000 : 5000))
                    done = true, hold.release();
            });
        };
        asio::post(pool, [&] {
            for (std::size_t job = 0; job < turns.size(); ++job)
                post_job(job);
        });
        pool.join();
        BOOST_CHECK_GE(std::ranges::min(turns), 1);
    }
}

// The wait is counted in long tasks, so the machine's load does not matter.
#ifndef BOOST_ASIO_HAS_IOCP // only a POSIX reactor is polled by the workers
BOOST_AUTO_TEST_CASE(a_burst_of_timers_is_collected_at_once) {
    constexpr int burst = 2000;
    std::atomic<int> fired{0};
    int long_tasks_meanwhile = 0;
    sluice::thread_pool pool(1);
    const std::function<void()> long_task = [&] {
        std::this_thread::sleep_for(5ms);
        if (fired == burst)
            return;
        long_tasks_meanwhile += fired > 0;
        asio::post(pool, long_task);
    };
    std::deque<asio::steady_timer> timers;
    asio::post(pool, [&] {
        while (timers.size() < burst)
            timers.emplace_back(pool, 0s).async_wait([&](error_code) { ++fired; });
        long_task();
    });
    await([&] { return fired == burst; });
    pool.wait_idle();
    BOOST_CHECK_EQUAL(long_tasks_meanwhile, 0);
}
#endif

BOOST_AUTO_TEST_CASE_TEMPLATE(io_on_a_users_adaptor_completes_beside_busy_workers, Pool, pools) {
    std::atomic<bool> done{false};
    Pool pool(2);
    repost_until(done, pool.get_executor(), 8);
    const probe fired;
    asio::steady_timer timer(plain_adaptor(never_refusing(pool)), 1ms);
    timer.async_wait([f = fired.task()](error_code) { f(); });
    BOOST_CHECK(reached_soon([&] { return fired.runs() == 1; }));
    done = true;
    pool.wait_idle();
}

// A service has no thread yet, and the adaptor tells it nothing of the wait.
BOOST_AUTO_TEST_CASE_TEMPLATE(io_on_a_users_adaptor_completes_on_an_idle_pool, Pool, pools) {
    Pool pool(2);
    const probe fired;
    asio::steady_timer timer(plain_adaptor(never_refusing(pool)), 1ms);
    timer.async_wait([f = fired.task()](error_code) { f(); });
    BOOST_CHECK(reached_soon([&] { return fired.runs() == 1; }));
    pool.wait_idle();
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_blocked_io_handler_does_not_hold_up_io, Pool, pools) {
    Pool pool(2);
    const blocker hold;
    asio::steady_timer first(pool, 1ms);
    first.async_wait([&](error_code) { hold.task()(); });
    asio::post(pool, nothing); // a service needs a reason to start its second worker
    hold.await_started();
    asio::steady_timer second(pool, 1ms);
    const probe fired;
    second.async_wait([f = fired.task()](error_code) { f(); });
    BOOST_CHECK(reached_soon([&] { return fired.runs() == 1; }));
    hold.release();
    pool.wait_idle();
}

BOOST_AUTO_TEST_CASE(a_worker_that_sleeps_in_epoll_still_times_out) {
    sluice::executor_service service({.core_threads = 0, .max_threads = 1, .keep_alive = 1ms});
    const asio::steady_timer makes_epoll(service);
    service.submit(nothing).get();
    BOOST_CHECK(reached_soon([&] { return service.stats().threads == 0; }));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(every_worker_is_woken_for_a_burst, Pool, pools) {
    Pool pool(8);
    for (int round = 0; round < 100; ++round) {
        const blocker hold;
        for (int i = 0; i < 8; ++i)
            asio::post(pool, hold.task());
        hold.await_started(8);
        hold.release();
        pool.wait_idle();
    }
    BOOST_CHECK_EQUAL(pool.stats().completed, 800U);
}

BOOST_AUTO_TEST_SUITE_END()
