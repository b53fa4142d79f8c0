// The scheduling rules in virtual time, and a scheduler on real executors.

#include "support/support.hpp"

#include <sluice/scheduler.hpp>
#include <sluice/submit.hpp>
#include <sluice/thread_pool.hpp>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/io_context_strand.hpp>

#include <map>
#include <random>

using namespace test;

BOOST_AUTO_TEST_SUITE(scheduler)

struct virtual_time {
    long now() const { return static_cast<long>(clock.now().time_since_epoch() / 1ms); }

    // Notes when it starts, and takes `length`.
    auto run_of(std::chrono::milliseconds length = {}) {
        return [this, length] { starts.push_back(now()), clock.advance(length); };
    }

    // The rhythm of timer::schedule, which has no manual clock of its own.
    template <class F>
    auto from_start(std::chrono::milliseconds first, std::chrono::milliseconds period, F f) {
        return sluice::detail::schedule_on<void>(s.core(), first, {period, sluice::detail::rhythm::kind::from_start},
                                                 f);
    }

    sluice::manual_clock clock;
    std::atomic<int> errors{0};
    std::vector<long> starts;
    struct : sluice::scheduler {
        using scheduler::scheduler;
        sluice::detail::schedule_core& core() { return *schedule_; }
    } s{clock, count_into(errors)};
};

BOOST_FIXTURE_TEST_CASE(a_fixed_rate_ignores_the_length_of_a_run, virtual_time) {
    s.schedule_at_fixed_rate(0ms, 300ms, run_of(200ms));
    clock.advance(800ms);
    CHECK_ITEMS(starts, 0, 300, 600);
}

BOOST_FIXTURE_TEST_CASE(a_timers_period_counts_from_the_start, virtual_time) {
    from_start(0ms, 300ms, run_of(200ms));
    clock.advance(800ms);
    CHECK_ITEMS(starts, 0, 300, 600);
}

BOOST_FIXTURE_TEST_CASE(a_fixed_delay_counts_from_the_end, virtual_time) {
    s.schedule_with_fixed_delay(0ms, 300ms, run_of(200ms));
    clock.advance(1200ms);
    CHECK_ITEMS(starts, 0, 500, 1000);
}

BOOST_AUTO_TEST_CASE(after_a_hold_up_or_a_first_time_in_the_past_only_a_fixed_rate_catches_up) {
    for (const int cause : {0, 1, 2}) {
        const auto starts_of = [&](auto schedule) {
            virtual_time t;
            if (cause == 0)
                t.s.schedule(0ms, [&] { t.clock.advance(350ms); });
            if (cause == 1)
                t.clock.advance(350ms);
            schedule(t, std::chrono::steady_clock::time_point(100ms));
            if (cause == 2)
                t.clock.stall(350ms);
            t.clock.advance(460ms - std::chrono::milliseconds(t.now()));
            return t.starts;
        };
        using sluice::detail::rhythm;
        CHECK_ITEMS(starts_of([](auto& t, auto first) { t.s.schedule_at_fixed_rate(first, 100ms, t.run_of()); }), 350,
                    350, 350, 400);
        CHECK_ITEMS(starts_of([](auto& t, auto first) {
                        t.s.schedule_at_fixed_rate(first, 100ms, t.run_of(), {.missed = sluice::missed::skip});
                    }),
                    350, 400);
        CHECK_ITEMS(starts_of([](auto& t, auto first) { t.s.schedule_with_fixed_delay(first, 100ms, t.run_of()); }),
                    350, 450);
        CHECK_ITEMS(
            starts_of([](auto& t, auto first) {
                sluice::detail::schedule_on<void>(t.s.core(), first, {100ms, rhythm::kind::from_start}, t.run_of());
            }),
            350, 450);
    }
}

BOOST_FIXTURE_TEST_CASE(a_million_periods_do_not_drift, virtual_time) {
    constexpr auto period = 333'333ns;
    long runs = 0;
    long off_beat = 0;
    s.schedule_at_fixed_rate(period, period, [&] { off_beat += clock.now().time_since_epoch() != ++runs * period; });
    clock.advance(1'000'000 * period);
    BOOST_TEST(runs == 1'000'000);
    BOOST_TEST(off_beat == 0);
}

BOOST_FIXTURE_TEST_CASE(random_schedules_run_on_time_with_ties_in_order, virtual_time) {
    std::mt19937 random(1);
    std::map<std::pair<long, int>, sluice::scheduled_future<void>> model; // by due time, then submission
    int wrong = 0;
    for (int id = 0; id < 30'000; ++id) {
        const std::pair key(now() + static_cast<long>(random() % 300), id);
        model[key] = s.schedule(std::chrono::milliseconds(key.first - now()), [&, key] {
            wrong += model.begin()->first != key || now() != key.first;
            model.erase(key);
        });
        if (const auto victim = model.lower_bound({now() + static_cast<long>(random() % 330), 0});
            victim != model.end() && id % 10'000 > 2000) {
            wrong += !victim->second.cancel();
            model.erase(victim);
        }
        if (id % 100 == 0)
            clock.advance(1ms);
    }
    clock.advance(1s);
    BOOST_TEST(wrong == 0);
    BOOST_CHECK(model.empty());
}

BOOST_FIXTURE_TEST_CASE(the_survivors_of_a_burst_keep_their_order_and_can_be_cancelled, virtual_time) {
    std::mt19937 random(2);
    std::map<std::pair<long, int>, sluice::scheduled_future<void>> model;
    std::vector<int> ran;
    const auto add = [&](int id) {
        const auto due = static_cast<long>(random() % 50);
        model[{due, id}] = s.schedule(std::chrono::milliseconds(due), [&ran, id] { ran.push_back(id); });
    };
    const auto keep_one_in = [&](unsigned n) {
        std::erase_if(model, [&](const auto& entry) { return random() % n != 0 && entry.second.cancel(); });
    };
    for (int id = 0; id < 20'000; ++id)
        add(id);
    keep_one_in(100);
    add(20'000); // the timetable shrinks
    keep_one_in(2);

    std::vector<int> expected;
    expected.reserve(model.size());
    for (const auto& [key, future] : model)
        expected.push_back(key.second);
    clock.advance(1s);
    BOOST_CHECK(!ran.empty());
    BOOST_TEST(ran == expected);
}

BOOST_FIXTURE_TEST_CASE(results_time_left_and_extreme_times, virtual_time) {
    auto never = s.schedule(std::chrono::hours::max(), run_of());
    auto distant = s.schedule_at(std::chrono::system_clock::time_point::max(), run_of());
    auto past = s.schedule(std::chrono::hours::min(), [] { return 1; });
    auto wall = s.schedule_at(std::chrono::system_clock::now() + 1h, [] { return 2; });
    auto soon = s.schedule(3min, [] { return std::make_unique<int>(3); });
    clock.advance(3min - 1ns);
    BOOST_TEST(past.get() == 1);
    BOOST_CHECK(!soon.is_done());
    BOOST_TEST(soon.time_left() == 1ns);
    BOOST_CHECK(never.time_left() > 24h * 100'000);
    clock.advance(1h);
    BOOST_TEST(*soon.get() == 3);
    BOOST_TEST(wall.get() == 2);
    BOOST_TEST(soon.time_left() < 0s);
    clock.advance(24h * 10'000);
    BOOST_CHECK(distant.cancel());
    clock.advance(std::chrono::hours::max());
    BOOST_CHECK(starts.empty());
    CHECK_INVALID(clock.advance(-1s), "negative");
    CHECK_INVALID(s.schedule_at_fixed_rate(0s, 0s, nothing), "period");
    CHECK_INVALID(s.schedule_with_fixed_delay(0s, -1s, nothing), "above zero");
    CHECK_INVALID(s.schedule(0s, std::function<void()>()), "empty");
    CHECK_INVALID(sluice::scheduler{asio::any_io_executor()}, "executor");
}

BOOST_FIXTURE_TEST_CASE(a_throw_ends_no_other_task, virtual_time) {
    auto stops = s.schedule_at_fixed_rate(1s, 1s, explode);
    auto goes_on = s.schedule_at_fixed_rate(1s, 1s, explode, {.on_failure = sluice::on_failure::keep_going});
    auto once = s.schedule(1s, explode);
    s.schedule_at_fixed_rate(1s, 1s, run_of());
    clock.advance(3s);
    BOOST_TEST(errors == 1 + 3);
    BOOST_TEST(starts.size() == 3);
    BOOST_CHECK(!goes_on.is_done());
    BOOST_CHECK_THROW(stops.get(), boom);
    BOOST_CHECK_THROW(once.get(), boom);
}

BOOST_FIXTURE_TEST_CASE(cancelling_frees_the_entry_also_from_inside, virtual_time) {
    const probe p;
    BOOST_CHECK(s.schedule_at_fixed_rate(1s, 1s, p.task()).cancel());
    BOOST_CHECK(p.released());
    sluice::scheduled_future<void> self;
    self = s.schedule_at_fixed_rate(1s, 1s, [&, f = p.task()] { f(), self.cancel_and_wait(); });
    clock.advance(1min);
    BOOST_TEST(p.runs() == 1);
    BOOST_CHECK(p.released());
    BOOST_CHECK(self.is_cancelled());
}

BOOST_FIXTURE_TEST_CASE(schedulers_on_one_clock_interleave, virtual_time) {
    sluice::scheduler other(clock);
    journal<int> order;
    other.schedule(2s, order.adding(2));
    s.schedule(2s, order.adding(3));
    s.schedule(1s, [&] { s.schedule(0s, order.adding(0)).get(), order.add(1); });
    clock.advance(2s);
    CHECK_ITEMS(order.items(), 0, 1, 2, 3);
}

BOOST_AUTO_TEST_CASE(run_returns_once_nothing_is_left) {
    asio::io_context io;
    sluice::scheduler s(io);
    const probe p;
    auto distant = s.schedule(1h, p.task());
    const auto due = std::chrono::steady_clock::now() + 3ms;
    auto on_time = s.schedule_at(due, [&] { return distant.cancel() && std::chrono::steady_clock::now() >= due; });
    io.run();
    BOOST_CHECK(on_time.get());
    BOOST_TEST(p.runs() == 0);

    distant = s.schedule(std::chrono::hours::max(), p.task());
    io.restart();
    io.poll();
    race([&] { io.run(); }, [&] { distant.cancel(); });
    BOOST_CHECK(p.released());
}

BOOST_AUTO_TEST_CASE(a_due_run_that_waits_for_a_thread_does_not_survive_cancel) {
    sluice::thread_pool pool(1);
    sluice::scheduler s(pool);
    const blocker hold;
    const probe p;
    const auto due = std::chrono::steady_clock::now() + 2ms;
    s.schedule_at(due, hold.task());
    auto second = s.schedule_at(due, p.task());
    hold.await_started(); // the timer has fired for both
    BOOST_CHECK(second.cancel());
    BOOST_CHECK(p.released());
    hold.release();
    pool.join();
    BOOST_CHECK_EQUAL(p.runs(), 0);
}

BOOST_AUTO_TEST_CASE(runs_never_overlap_and_none_follows_cancel_and_wait) {
    sluice::thread_pool pool(4);
    sluice::scheduler s(pool.get_executor());
    for (int round = 0; round < 100; ++round) {
        std::atomic<int> inside{0};
        std::atomic<int> runs{0};
        int overlaps = 0;
        auto f = s.schedule_at_fixed_rate(0s, 1us, [&] {
            overlaps += inside++;
            ++runs;
            std::this_thread::yield();
            --inside;
        });
        await([&] { return runs > round; });
        f.cancel_and_wait();
        const int final_runs = runs;
        BOOST_TEST_REQUIRE(inside == 0);
        BOOST_TEST_REQUIRE(overlaps == 0);
        pool.wait_idle();
        BOOST_REQUIRE_EQUAL(runs, final_runs);
    }
}

BOOST_AUTO_TEST_CASE(a_task_that_a_run_helps_hears_the_runs_stop_request_and_its_own_pools) {
    const blocker hold;
    {
        sluice::thread_pool pool(1);
        std::optional<sluice::scheduler> s(std::in_place, pool);
        s->schedule(0s, [&] { sluice::submit(pool, hold.task()).wait(); });
        hold.await_started();
        s.reset();
        pool.join();
        BOOST_CHECK_EQUAL(hold.stopped(), 1);
    }
    const blocker second;
    sluice::manual_clock clock;
    sluice::scheduler s(clock);
    sluice::executor_service service({.core_threads = 1});
    s.schedule(0s, [&] { service.submit(second.task()).wait(); });
    service.execute([&] { clock.advance(1s); });
    second.await_started();
    service.shutdown_now();
    BOOST_CHECK(service.await_termination());
    BOOST_TEST(second.stopped() == 1);
}

BOOST_AUTO_TEST_CASE(it_runs_on_a_networking_ts_strand) {
    asio::io_context io;
    const asio::io_context::strand strand(io);
    sluice::scheduler s(strand);
    auto inside = s.schedule(1ms, [&] { return strand.running_in_this_thread(); });
    io.run();
    BOOST_CHECK(inside.is_done());
    BOOST_CHECK(inside.get());
}

BOOST_AUTO_TEST_CASE(on_a_strand_runs_are_serial_and_the_destructor_cancels) {
    sluice::scheduled_future<void> distant;
    sluice::scheduled_future<void> self;
    {
        sluice::thread_pool pool(3);
        const auto strand = asio::make_strand(pool);
        auto s = std::make_unique<sluice::scheduler>(strand);
        int in_strand = 0;
        distant = s->schedule(1h, nothing);
        for (int i = 0; i < 100; ++i)
            s->schedule(0s, [&] { in_strand += strand.running_in_this_thread(); });
        event scheduled;
        self = s->schedule_at_fixed_rate(0s, 1ms, [&] { scheduled.wait(), s.reset(); });
        scheduled.set();
        pool.join();
        BOOST_CHECK_EQUAL(in_strand, 100);
    }
    BOOST_CHECK(distant.is_cancelled());
    BOOST_CHECK(self.is_cancelled());
    BOOST_TEST(distant.time_left() > 0s);
}

BOOST_AUTO_TEST_CASE(cancel_and_wait_outlasts_every_run_and_leaves_it_usable) {
    sluice::thread_pool pool(2);
    sluice::scheduler s(pool);
    const blocker hold;
    const probe p;
    const auto running = s.schedule(0s, hold.task());
    const auto series = s.schedule_at_fixed_rate(0s, 1ms, hold.task());
    const auto distant = s.schedule(1h, p.task());
    hold.await_started(2);
    s.cancel_and_wait();
    BOOST_TEST(hold.stopped() == 2);
    BOOST_TEST(running.is_cancelled());
    BOOST_TEST(series.is_cancelled());
    BOOST_TEST(p.released());
    BOOST_TEST(s.schedule(0s, [] { return sluice::this_task::sleep_for(0s); }).get());
}

BOOST_AUTO_TEST_CASE(its_own_tasks_may_call_cancel_and_wait_together) {
    sluice::thread_pool pool(2);
    sluice::scheduler s(pool);
    const blocker both;
    std::atomic<int> returned{0};
    for (int i = 0; i < 2; ++i)
        s.schedule(0s, [&] { both.task(true)(), s.cancel_and_wait(), ++returned; });
    both.await_started(2);
    both.release();
    s.cancel_and_wait();
    BOOST_TEST(returned == 2);
}

// Throws from execute() while it has refusals left.
struct unreliable_executor {
    asio::execution_context& query(asio::execution::context_t) const noexcept { return *io; }
    static constexpr auto query(asio::execution::blocking_t) noexcept { return asio::execution::blocking.never; }
    void execute(auto f) const {
        if (--*refusals >= 0)
            explode();
        asio::post(*io, std::move(f));
    }
    bool operator==(const unreliable_executor&) const noexcept = default;

    asio::io_context* io;
    std::atomic<int>* refusals;
};

BOOST_AUTO_TEST_CASE(an_executor_that_throws_for_long_strands_nothing) {
    asio::io_context io;
    std::atomic<int> refusals{10}; // with the pauses between the tries, over 0.2 s
    std::atomic<int> errors{0};
    const auto work = asio::make_work_guard(io);
    sluice::scheduler s(unreliable_executor{&io, &refusals}, count_into(errors));
    const auto f = s.schedule(0s, [] { return 1; });
    while (!f.is_done())
        io.run_one();
    BOOST_TEST(f.get() == 1);
    BOOST_TEST(errors == 1);
}

BOOST_AUTO_TEST_SUITE_END()
