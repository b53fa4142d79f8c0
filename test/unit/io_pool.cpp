#include "support/socket_pair.hpp"
#include "support/support.hpp"

#include <sluice/available_cpus.hpp>
#include <sluice/io_pool.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <random>
#include <set>

using namespace test;

BOOST_AUTO_TEST_SUITE(io_pool)

// Returns when a handler posted now has run.
void round_trip(asio::io_context& io) {
    event done;
    asio::post(io, [&] { done.set(); });
    done.wait();
}

BOOST_AUTO_TEST_CASE(the_default_is_a_loop_for_each_cpu) {
    const sluice::io_pool loops;
    BOOST_CHECK_EQUAL(loops.size(), sluice::available_cpus());
    BOOST_CHECK_EQUAL(loops.threads_per_loop(), 1U);
    BOOST_CHECK_EQUAL(loops.name(), "io");
}

BOOST_AUTO_TEST_CASE(bad_settings_are_named) {
    CHECK_INVALID(sluice::io_pool({.loops = 0}), "loops must be at least 1");
    CHECK_INVALID(sluice::io_pool({.loops = -1}), "loops must not be negative");
    CHECK_INVALID(sluice::io_pool({.threads_per_loop = 0}), "threads_per_loop must be at least 1");
    CHECK_INVALID(sluice::io_pool({.threads_per_loop = -1}), "threads_per_loop must not be negative");
    CHECK_INVALID(sluice::io_pool({.loops = 2, .threads_per_loop = SIZE_MAX / 2 + 1}), "more threads");
    CHECK_INVALID(sluice::io_pool({.stack_size = 1}), "stack_size");
    CHECK_INVALID(sluice::io_pool({.stack_size = -1}), "stack_size");
}

BOOST_AUTO_TEST_CASE(next_takes_the_loops_in_turn) {
    sluice::io_pool loops({.loops = 3});
    for (std::size_t i = 0; i < 7; ++i)
        BOOST_CHECK_EQUAL(&loops.next(), &loops[i % 3]);
    BOOST_CHECK_EXCEPTION(loops[3], std::out_of_range, mentions("has 3 loops"));
}

BOOST_AUTO_TEST_CASE(nothing_runs_before_start_or_after_the_end) {
    sluice::io_pool loops({.loops = 2});
    const probe p;
    asio::post(loops[1], p.task());
    loops.join();
    BOOST_CHECK_EQUAL(p.runs(), 0);
    loops.run();
    BOOST_CHECK_EQUAL(p.runs(), 1);
    asio::post(loops[1], p.task());
    loops.run();
    BOOST_CHECK_EQUAL(p.runs(), 1);
}

BOOST_AUTO_TEST_CASE(started_loops_wait_for_work) {
    for (const int size : {1, 2}) {
        sluice::io_pool loops({.loops = size});
        loops.start();
        loops.start();
        for (int i = 0; i < 100; ++i)
            round_trip(loops.next());
        BOOST_CHECK(!loops[0].stopped());
    }
}

BOOST_AUTO_TEST_CASE(each_loop_has_its_own_named_threads) {
    std::atomic<int> started{0};
    std::atomic<int> stopped{0};
    journal<std::string> seen;
    sluice::io_pool loops({.name = "web",
                           .loops = 2,
                           .threads_per_loop = 2,
                           .on_thread_start = [&] { ++started; },
                           .on_thread_stop = [&] { ++stopped; }});
    for (std::size_t i = 0; i < 4; ++i) {
        asio::post(loops[i % 2], [&, i] {
            seen.add(std::to_string(i % 2) + ' ' + own_name());
            await([&] { return seen.items().size() == 4; });
        });
    }
    loops.run();
    auto names = seen.items();
    std::sort(names.begin(), names.end());
    CHECK_ITEMS(names, "0 web-1", "0 web-2", "1 web-3", "1 web-4");
    BOOST_CHECK_EQUAL(started, 4);
    BOOST_CHECK_EQUAL(stopped, 4);
}

BOOST_AUTO_TEST_CASE(threads_get_their_stack) {
    constexpr std::size_t stack = (24 << 20) + 1;
    journal<std::size_t> stacks;
    sluice::io_pool({.loops = 3, .on_thread_start = [&] { stacks.add(own_stack_size()); }, .stack_size = stack}).run();
    BOOST_CHECK_GE(std::ranges::min(stacks.items()), stack);
}

BOOST_AUTO_TEST_CASE(threads_get_their_cpu_or_the_setting_is_refused) {
    journal<std::vector<int>> masks;
    const sluice::io_pool_options pinned{
        .loops = 3, .on_thread_start = [&] { masks.add(own_cpus()); }, .pin_threads = true};
#ifdef SLUICE_MACOS
    CHECK_INVALID(sluice::io_pool{pinned}, "pin_threads");
#else
    sluice::io_pool(pinned).run();
    std::set<int> used;
    for (const std::vector<int>& cpus : masks.items()) {
        BOOST_REQUIRE_EQUAL(cpus.size(), 1U);
        used.insert(cpus[0]);
    }
    BOOST_CHECK_EQUAL(used.size(), std::min<std::size_t>(3, own_cpus().size()));
#endif
}

BOOST_AUTO_TEST_CASE(a_thread_that_cannot_start_stops_the_pool) {
    sluice::io_pool loops({.loops = 2, .stack_size = std::size_t{1} << 60});
    BOOST_CHECK_EXCEPTION(loops.start(), std::system_error, mentions("could not start"));
    loops.join();
    BOOST_CHECK(loops[1].stopped());
}

// The only work of the pool, which passes from loop to loop in every way that Asio counts.
struct baton {
    void operator()(error_code = {}) {
        if (--*hops_left == 0)
            return;
        asio::io_context& io = (*loops)[random() % loops->size()];
        if (random() % 2 == 0)
            std::this_thread::yield();
        if (random() % 4 == 0) {
            auto timer = std::make_shared<asio::steady_timer>(io, std::chrono::microseconds(random() % 50));
            timer->async_wait([timer, self = *this](error_code) mutable { self(); });
        } else {
            asio::post(io, *this);
        }
        if (random() % 8 == 0)
            explode();
    }

    sluice::io_pool* loops;
    int* hops_left;
    std::minstd_rand random;
};

BOOST_AUTO_TEST_CASE(a_handler_posted_to_an_idle_loop_is_never_lost) {
    for (unsigned seed = 1; seed <= 1000; ++seed) {
        BOOST_TEST_INFO_SCOPE("seed " << seed);
        std::atomic<int> errors{0};
        sluice::io_pool loops(
            {.loops = 1 + seed % 4, .threads_per_loop = 1 + seed / 4 % 2, .on_error = count_into(errors)});
        int hops_left = 1 + static_cast<int>(seed % 23);
        asio::post(loops[seed / 8 % loops.size()], baton{&loops, &hops_left, std::minstd_rand(seed)});
        loops.run();
        BOOST_REQUIRE_EQUAL(hops_left, 0);
    }
}

BOOST_AUTO_TEST_CASE(a_work_guard_on_any_loop_keeps_all_of_them_running) {
    for (std::size_t trial = 0; trial < 200; ++trial) {
        sluice::io_pool loops({.loops = 2 + trial % 2});
        const probe p;
        std::optional guard(asio::make_work_guard(loops.next()));
        race([&] { loops.run(); },
             [&] {
                 for (std::size_t hop = 0; hop < trial % 9; ++hop) {
                     std::this_thread::sleep_for(20us); // lets the pool look, though it need not
                     guard.emplace(asio::make_work_guard(loops.next()));
                 }
                 asio::post(loops.next(), p.task());
                 guard.reset();
             });
        BOOST_REQUIRE_EQUAL(p.runs(), 1);
    }
}

BOOST_AUTO_TEST_CASE(stop_ends_every_join_though_work_is_left) {
    for (int trial = 0; trial < 100; ++trial) {
        sluice::io_pool loops({.loops = 1 + trial % 3, .threads_per_loop = 1 + trial % 2});
        const probe p;
        asio::steady_timer timer(loops[loops.size() - 1], 1h);
        timer.async_wait([task = p.task()](error_code) { task(); });
        race([&] { loops.run(); }, [&] { loops.run(); }, [&] { loops.stop(); });
        BOOST_REQUIRE_EQUAL(p.runs(), 0);
        BOOST_REQUIRE(loops[0].stopped());
    }
}

BOOST_AUTO_TEST_CASE(the_only_loop_stops_the_pool) {
    sluice::io_pool loops({.loops = 1, .threads_per_loop = 2});
    const auto guard = asio::make_work_guard(loops[0]);
    asio::post(loops[0], [&] { loops[0].stop(); });
    loops.run();
    BOOST_CHECK(loops[0].stopped());
}

BOOST_AUTO_TEST_CASE(one_of_several_loops_is_restarted) {
    sluice::io_pool loops({.loops = 2});
    auto guard = asio::make_work_guard(loops[0]);
    const probe p;
    race([&] { loops.run(); },
         [&] {
             for (int i = 0; i < 50; ++i) {
                 loops[0].stop();
                 while (loops[0].stopped()) // so the next stop may come while the pool is looking for work
                     std::this_thread::yield();
             }
             asio::post(loops[0], p.task());
             guard.reset();
         });
    BOOST_CHECK_EQUAL(p.runs(), 1);
}

BOOST_AUTO_TEST_CASE(an_exception_stops_the_pool_and_join_rethrows_it_once) {
    sluice::io_pool loops({.loops = 2});
    const auto guard = asio::make_work_guard(loops[0]);
    const probe p;
    asio::post(loops[1], explode);
    asio::post(loops[1], p.task());
    BOOST_CHECK_THROW(loops.run(), boom);
    BOOST_CHECK_NO_THROW(loops.join());
    BOOST_CHECK_EQUAL(p.runs(), 0);
    BOOST_CHECK_THROW(sluice::io_pool({.loops = 1, .on_thread_start = explode}).run(), boom);
    BOOST_CHECK_THROW(sluice::io_pool({.loops = 1, .on_thread_stop = explode}).run(), boom);
}

BOOST_AUTO_TEST_CASE(an_exception_that_nobody_joins_is_printed) {
    const std::string printed = stderr_of([] {
        sluice::io_pool loops({.loops = 1});
        asio::post(loops[0], explode);
        loops.start();
        await([&] { return loops[0].stopped(); });
    });
    BOOST_CHECK_EQUAL(printed, "sluice: error in \"io\": \"boom\"\n");
}

BOOST_AUTO_TEST_CASE(with_on_error_the_loop_carries_on) {
    std::atomic<int> errors{0};
    sluice::io_pool loops({.loops = 1, .on_error = count_into(errors), .on_thread_start = explode});
    const probe p;
    asio::post(loops[0], explode);
    asio::post(loops[0], p.task());
    loops.run();
    BOOST_CHECK_EQUAL(errors, 2);
    BOOST_CHECK_EQUAL(p.runs(), 1);
}

BOOST_AUTO_TEST_CASE(a_handler_cannot_join_its_own_pool) {
    sluice::io_pool loops({.loops = 2});
    asio::post(loops[1], [&] { loops.join(); });
    CHECK_ERRC(loops.run(), errc::would_deadlock);
}

BOOST_AUTO_TEST_CASE(a_handler_may_destroy_its_pool) {
    auto loops = std::make_unique<sluice::io_pool>(sluice::io_pool_options{.loops = 2, .threads_per_loop = 2});
    const probe p;
    asio::post((*loops)[1], [&, task = p.task()] {
        asio::post((*loops)[0], [] {});
        loops.reset();
        task();
    });
    loops->run();
    BOOST_CHECK_EQUAL(p.runs(), 1);
}

BOOST_AUTO_TEST_CASE(the_handlers_of_one_loop_may_own_the_sockets_of_another) {
    for (const bool started : {false, true}) {
        const probe p;
        {
            sluice::io_pool loops({.loops = 3});
            for (std::size_t i = 0; i < 9; ++i) {
                auto waiting = std::make_shared<paired_socket>(loops[i / 3]);
                auto owned = std::make_shared<paired_socket>(loops[i % 3]);
                connect_sockets(*waiting, *owned);
                waiting->async_wait(paired_socket::wait_read,
                                    [waiting, owned, task = p.task()](error_code) { task(); });
            }
            if (started)
                loops.start();
        }
        BOOST_CHECK_EQUAL(p.runs(), 0);
        BOOST_CHECK(p.released());
    }
}

// Each level runs on another loop than its parent, and owns a socket of a third.
asio::awaitable<void> descend(sluice::io_pool& loops, std::size_t depth, event& at_bottom, probe p) {
    const asio::ip::tcp::socket owned(loops[(depth + 1) % 3], asio::ip::tcp::v4());
    if (depth == 0) {
        asio::steady_timer timer(loops[1], 1h);
        at_bottom.set();
        co_await timer.async_wait(asio::use_awaitable);
    } else {
        auto child = descend(loops, depth - 1, at_bottom, std::move(p));
        co_await asio::co_spawn(loops[(3 - depth % 3) % 3], std::move(child), asio::use_awaitable);
    }
}

BOOST_AUTO_TEST_CASE(coroutines_that_span_the_loops_unwind_before_any_loop_goes) {
    const probe p;
    event at_bottom;
    {
        sluice::io_pool loops({.loops = 3});
        asio::co_spawn(loops[0], descend(loops, 20, at_bottom, p), [task = p.task()](std::exception_ptr) { task(); });
        loops.start();
        at_bottom.wait();
    }
    BOOST_CHECK_EQUAL(p.runs(), 0);
    BOOST_CHECK(p.released());
}

BOOST_AUTO_TEST_SUITE_END()
