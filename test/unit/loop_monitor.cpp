#include "support/support.hpp"

#include <sluice/loop_monitor.hpp>
#include <sluice/thread_pool.hpp>

#include <boost/asio/io_context_strand.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>

using namespace test;

BOOST_AUTO_TEST_SUITE(loop_monitor)

// A monitor that writes down the stalls, and a way to let it make its rounds.
struct observer {
    // Returns when the monitor has looked at every loop, `stall_after` or more from now. An io_context that nobody runs
    // takes that long to stall, and the second cannot be named before the round that named the first has ended.
    void let_it_look() {
        for (int i = 0; i < 3; ++i) {
            asio::io_context never_run;
            const int before = markers;
            monitor.watch("marker", never_run);
            await([&] { return markers > before; });
            monitor.unwatch("marker");
        }
    }

    void await_stalls(std::size_t n) const {
        await([&] { return stalls.items().size() >= n; });
    }

    journal<std::string> stalls;
    std::atomic<int> markers{0};
    sluice::loop_monitor monitor{{.every = 200us, .stall_after = 1ms, .on_stall = [this](std::string_view name) {
                                      if (name == "marker")
                                          ++markers;
                                      else
                                          stalls.add(std::string(name));
                                  }}};
};

BOOST_AUTO_TEST_CASE(what_only_converts_to_an_executor_can_be_watched) {
    struct handle {
        operator asio::any_io_executor() const { return io->get_executor(); }
        asio::io_context* io;
    };
    asio::io_context never_run;
    observer o;
    o.monitor.watch("handle", handle{&never_run});
    o.await_stalls(1);
    BOOST_CHECK_EQUAL(o.stalls.items().front(), "handle");
}

BOOST_AUTO_TEST_CASE(bad_input_is_named) {
    CHECK_INVALID(sluice::loop_monitor({.every = 0s}), "every must be positive");
    CHECK_INVALID(sluice::loop_monitor({.stall_after = -1s}), "stall_after must be positive");
    sluice::io_pool loops({.loops = 2});
    sluice::loop_monitor monitor;
    CHECK_INVALID(monitor.watch("empty", asio::any_io_executor()), "must not be empty");
    CHECK_INVALID(monitor.lag("a\nb"), "\"a\\x0ab\" is not being watched");
    CHECK_INVALID(monitor.unwatch("io-2"), "is not being watched");
    monitor.watch("io-2", loops[0]);
    CHECK_INVALID(monitor.watch("io-2", loops[1]), "\"io-2\" is in use");
    CHECK_INVALID(monitor.watch(loops), "\"io-2\" is in use");
    CHECK_INVALID(monitor.lag("io-1"), "is not being watched");
}

BOOST_AUTO_TEST_CASE(a_stall_is_named_once_with_one_probe_pending) {
    asio::io_context io;
    const auto guard = asio::make_work_guard(io);
    observer o;
    o.monitor.watch("web", io);
    o.await_stalls(1);
    o.let_it_look();
    CHECK_ITEMS(o.stalls.items(), "web");
    BOOST_CHECK_EQUAL(o.monitor.lag("web").samples(), 0U);

    BOOST_CHECK_EQUAL(io.poll_one(), 1U);
    BOOST_CHECK_GE(o.monitor.lag("web").samples(), 20U); // one for each 200 us of the 4 ms
    BOOST_CHECK_GE(o.monitor.lag("web").sum().count(), 0.004);

    o.await_stalls(2);
    o.let_it_look();
    o.monitor.unwatch("web");
    CHECK_ITEMS(o.stalls.items(), "web", "web");
    BOOST_CHECK_EQUAL(io.poll(), 1U);
}

BOOST_AUTO_TEST_CASE(the_blocked_loop_of_a_pool_is_named_while_it_is_blocked) {
    sluice::io_pool loops({.name = "web", .loops = 2});
    const blocker hold;
    asio::post(loops[1], hold.task());
    loops.start();
    hold.await_started();
    observer o;
    o.monitor.watch(loops);
    await([&] { return std::ranges::count(o.stalls.items(), "web-2") == 1; });
    await([&] { return o.monitor.lag("web-1").samples() > 2; });
    BOOST_CHECK_EQUAL(o.monitor.lag("web-2").samples(), 0U);
    hold.release();
    await([&] { return o.monitor.lag("web-2").samples() > 2; });
}

BOOST_AUTO_TEST_CASE(a_stopped_io_context_is_not_stalled_through_any_executor) {
    asio::io_context io;
    io.stop();
    const auto tracked = asio::require(io.get_executor(), asio::execution::outstanding_work.tracked);
    const asio::any_io_executor erased = io.get_executor();
    observer o;
    o.monitor.watch("context", io);
    o.monitor.watch("executor", io.get_executor());
    o.monitor.watch("strand", asio::make_strand(io));
    o.monitor.watch("old strand", asio::io_context::strand(io));
    o.monitor.watch("erased", erased);
    o.monitor.watch("erased and tracked", asio::any_io_executor(tracked));
    o.monitor.watch("erased strand", asio::any_io_executor(asio::make_strand(io)));
    o.monitor.watch("strand of erased", asio::make_strand(erased));
    o.let_it_look();
    BOOST_CHECK_EQUAL(o.stalls.items().size(), 0U);
    io.restart();
    o.await_stalls(8);
}

BOOST_AUTO_TEST_CASE(a_full_service_and_a_blocked_pool_stall_and_nothing_is_refused) {
    sluice::executor_service service({.core_threads = 1, .queue = sluice::queue::handoff()});
    sluice::thread_pool pool(1);
    const blocker hold;
    hold.occupy(service);
    asio::post(pool, hold.task());
    hold.await_started(2);
    observer o;
    o.monitor.watch("pool", pool);
    o.monitor.watch("service", service);
    o.await_stalls(2);
    hold.release();
    await([&] { return o.monitor.lag("pool").samples() > 0; });
    await([&] { return o.monitor.lag("service").samples() > 0; });
    BOOST_CHECK_EQUAL(service.stats().submitted, 1U);
}

BOOST_AUTO_TEST_CASE(it_never_keeps_run_from_returning) {
    for (int trial = 0; trial < 100; ++trial) {
        asio::io_context io;
        sluice::io_pool loops({.loops = 1 + trial % 8, .threads_per_loop = 1 + trial % 3 / 2});
        sluice::loop_monitor monitor({.every = 1ns});
        monitor.watch("tracked", asio::require(io.get_executor(), asio::execution::outstanding_work.tracked));
        monitor.watch(loops);
        const probe p;
        asio::steady_timer timer(loops[loops.size() - 1], 200us);
        timer.async_wait([&](error_code) { asio::post(loops[0], p.task()); });
        loops.run();
        BOOST_REQUIRE_EQUAL(p.runs(), 1);
        io.restart();
        io.run();
        BOOST_REQUIRE(io.stopped());
    }
}

BOOST_AUTO_TEST_CASE(a_context_may_go_as_soon_as_it_is_unwatched) {
    std::atomic<bool> watched{false};
    std::atomic<int> late_calls{0};
    sluice::loop_monitor monitor({.every = 1ns, .stall_after = 1ns, .on_stall = [&](std::string_view) {
                                      std::this_thread::yield();
                                      late_calls += !watched;
                                  }});
    for (int trial = 0; trial < 500; ++trial) {
        const auto io = std::make_unique<asio::io_context>();
        watched = true;
        monitor.watch("brief", asio::make_strand(*io));
        std::this_thread::sleep_for(std::chrono::microseconds(trial % 50));
        monitor.unwatch("brief");
        watched = false;
    }
    BOOST_CHECK_EQUAL(late_calls, 0);
}

BOOST_AUTO_TEST_CASE(on_stall_may_unwatch_throw_and_destroy_the_monitor) {
    auto first = std::make_unique<asio::io_context>();
    asio::io_context second;
    std::unique_ptr<sluice::loop_monitor> monitor;
    event ready;
    event done;
    const auto on_stall = [&](std::string_view name) {
        ready.wait();
        if (name == "first") {
            monitor->unwatch(name);
            first = nullptr;
            monitor->watch("second", second);
            explode();
        }
        monitor = nullptr;
        done.set();
    };
    const std::string printed = stderr_of([&] {
        monitor = std::make_unique<sluice::loop_monitor>(
            sluice::loop_monitor_options{.every = 1h, .stall_after = 1us, .on_stall = on_stall});
        monitor->watch("first", asio::make_strand(*first));
        ready.set();
        done.wait();
    });
    BOOST_CHECK_EQUAL(printed, "sluice: error in \"first\": \"boom\"\n");
    BOOST_CHECK_EQUAL(second.run(), 1U); // the probe has outlived its monitor
}

BOOST_AUTO_TEST_CASE(a_pool_that_has_ended_is_no_stall) {
    sluice::thread_pool joined(1), stopped(1);
    sluice::executor_service service;
    asio::thread_pool asios(1);
    joined.join();
    stopped.stop();
    service.join();
    asios.join();
    observer o;
    o.monitor.watch("joined", joined);
    o.monitor.watch("stopped", asio::make_strand(stopped));
    o.monitor.watch("service", service);
    o.monitor.watch("Asio's", asios);
    o.let_it_look();
    BOOST_TEST(o.stalls.items().empty());
}

// A post to it holds up the monitor's own thread, as a stop of the whole process would.
struct freezing_executor {
    template <class F>
    void execute(F f) const {
        std::this_thread::sleep_for(150ms);
        *thawed = std::chrono::steady_clock::now();
        asio::post(*io, std::move(f));
    }
    asio::execution_context& query(asio::execution::context_t) const noexcept { return *io; }
    freezing_executor require(asio::execution::blocking_t::never_t) const noexcept { return *this; }
    bool operator==(const freezing_executor&) const noexcept = default;

    asio::io_context* io;
    std::chrono::steady_clock::time_point* thawed;
};

BOOST_AUTO_TEST_CASE(a_stall_counts_only_from_the_end_of_a_freeze) {
    asio::io_context never_run;
    std::chrono::steady_clock::time_point thawed, named;
    event is_named;
    const auto note = [&](std::string_view) { named = std::chrono::steady_clock::now(), is_named.set(); };
    sluice::loop_monitor monitor({.stall_after = 100ms, .on_stall = note});
    monitor.watch("web", freezing_executor{&never_run, &thawed});
    is_named.wait();
    BOOST_TEST((named - thawed >= 100ms));
}

BOOST_AUTO_TEST_SUITE_END()
