#include "support/support.hpp"

#include <sluice/prometheus.hpp>

using namespace test;
using sluice::executor_service;

BOOST_AUTO_TEST_SUITE(monitoring)

// Boost.Test cannot print a duration.
double ms(std::chrono::duration<double, std::milli> d) {
    return d.count();
}

BOOST_AUTO_TEST_CASE(timings_cover_every_kind_of_task_and_queue) {
    BOOST_CHECK(!executor_service().timings());
    for (const sluice::queue& q : bounded_queues(10)) {
        executor_service s({.core_threads = 1, .queue = q, .timings = true});
        const blocker hold;
        const auto before = std::chrono::steady_clock::now();
        hold.occupy(s);
        s.submit(nothing).cancel();
        std::array<char, 32> load{};
        load.fill(7);
        bool intact = false;
        s.execute([&intact, load] { intact = load.back() == 7; }); // it fills its slot, and leaves no room for a time
        s.submit(nothing);
        std::this_thread::sleep_for(2ms);
        const auto age = s.timings()->oldest_queued;
        BOOST_CHECK_GE(ms(age), ms(2ms));
        BOOST_CHECK_LE(ms(age), ms(std::chrono::steady_clock::now() - before));
        hold.release();
        s.shutdown();
        s.await_termination(); // a worker's samples outlive it
        const sluice::task_timings t = *s.timings();
        BOOST_CHECK(intact);
        BOOST_CHECK_EQUAL(ms(t.oldest_queued), ms(0s));
        BOOST_CHECK_EQUAL(t.queue_wait.samples(), 3U);
        BOOST_CHECK_EQUAL(t.run_time.samples(), 3U);
        BOOST_CHECK_GE(ms(t.queue_wait.percentile(50)), ms(2ms));
        BOOST_CHECK_GE(ms(t.run_time.percentile(100)), ms(2ms));
        BOOST_CHECK_GE(ms(t.run_time.sum()), ms(2ms));
        BOOST_CHECK_LE(ms(t.queue_wait.sum()), ms(3 * (std::chrono::steady_clock::now() - before)));
    }
}

BOOST_AUTO_TEST_CASE(workers_say_what_they_are_running) {
    for (const bool timings : {false, true}) {
        executor_service s({.name = "db", .core_threads = 2, .timings = timings});
        const blocker hold;
        s.submit({.label = "vacuum"}, hold.task());
        hold.await_started();
        s.prestart_core_thread();
        const auto seen = s.workers();
        BOOST_REQUIRE_EQUAL(seen.size(), 2U);
        BOOST_CHECK_EQUAL(seen[0].name, "db-1");
        BOOST_CHECK(seen[0].busy);
        BOOST_CHECK_EQUAL(seen[0].label, "vacuum");
        BOOST_CHECK_EQUAL(seen[0].running_for.has_value(), timings);
        BOOST_CHECK_LT(ms(seen[0].running_for.value_or(0s)), ms(1h));
        BOOST_CHECK_EQUAL(seen[1].name, "db-2");
        BOOST_CHECK(!seen[1].busy);
        BOOST_CHECK(seen[1].label.empty());
        BOOST_CHECK(!seen[1].running_for);
    }
}

BOOST_AUTO_TEST_CASE(a_reader_never_sees_a_torn_label) {
    executor_service s({.core_threads = 2, .timings = true});
    std::atomic<bool> done{false};
    int torn = 0;
    race(
        [&] {
            for (std::size_t i = 0; i < 5000; ++i)
                s.submit({.label = std::string(20 + i % 26, static_cast<char>('a' + i % 26))}, nothing);
            s.wait_idle();
            done = true;
        },
        [&] {
            while (!done) {
                for (const auto& w : s.workers())
                    torn += !w.label.empty() &&
                            w.label != std::string(20U + static_cast<unsigned>(w.label[0] - 'a'), w.label[0]);
            }
        });
    BOOST_CHECK_EQUAL(torn, 0);
}

BOOST_AUTO_TEST_CASE(a_slow_task_is_reported_once_while_it_runs) {
    journal<std::string> slow;
    {
        executor_service s({.core_threads = 1, .slow_task_after = 1ms, .on_slow_task = [&](std::string_view label) {
                                slow.add(std::string(label));
                            }});
        s.submit({.label = "stuck"}, [&] { await([&] { return !slow.items().empty(); }); });
        executor_service quick({.slow_task_after = 1h, .on_slow_task = [&](auto) { slow.add("quick"); }});
        quick.execute(nothing);
    }
    CHECK_ITEMS(slow.items(), "stuck");
}

BOOST_AUTO_TEST_CASE(a_label_keeps_valid_utf8_and_replaces_each_other_byte) {
    const auto has_label = [](const std::string& name, const std::string& label) {
        return sluice::prometheus_text(sluice::thread_pool(1, name)).find("{pool=\"" + label + "\"}") != name.npos;
    };
    for (const char* valid :
         {"\x7F", "\xC2\x80", "\xE0\xA0\x80", "\xED\x9F\xBF", "\xEE\x80\x80", "\xF0\x90\x80\x80", "\xF4\x8F\xBF\xBF"})
        BOOST_TEST(has_label(valid, valid));
    // A lone continuation, three that are too long, a surrogate, two that are too high, and one that is cut short.
    for (const std::string bad : {"\x80", "\xC1\xBF", "\xE0\x9F\xBF", "\xF0\x8F\xBF\xBF", "\xED\xA0\x80",
                                  "\xF4\x90\x80\x80", "\xF8\x88\x80\x80\x80", "\xE2\x82"}) {
        std::string replaced;
        while (replaced.size() < 3 * bad.size())
            replaced += "\xEF\xBF\xBD";
        BOOST_TEST(has_label(bad, replaced));
        BOOST_TEST(has_label(bad + "x", replaced + "x"));
    }
}

BOOST_AUTO_TEST_CASE(prometheus_text_groups_pools_and_escapes_names) {
    executor_service s({.name = "a\"b\\c\nd\xff-é", .timings = true});
    const sluice::thread_pool pool(2, "plain");
    s.submit(nothing);
    s.wait_idle();
    const std::string text = sluice::prometheus_text(s, pool);
    const std::string label = "{pool=\"a\\\"b\\\\c\\nd\xEF\xBF\xBD-é\"";
    for (const std::string& lines :
         {"# TYPE sluice_threads gauge\nsluice_threads" + label + "} 1\nsluice_threads{pool=\"plain\"} 2\n",
          "sluice_tasks_completed_total" + label + "} 1\n", "sluice_task_run_seconds_count" + label + "} 1\n",
          "sluice_task_run_seconds_bucket" + label + ",le=\"+Inf\"} 1\n"})
        BOOST_CHECK_MESSAGE(text.find(lines) != std::string::npos, lines);
    BOOST_CHECK_EQUAL(sluice::prometheus_text(pool).find("seconds"), std::string::npos);
    CHECK_INVALID(sluice::prometheus_text(pool, pool), "used twice");
}

void check_has(const std::string& text, const std::string& lines) {
    BOOST_CHECK_MESSAGE(text.find(lines) != std::string::npos, lines);
}

BOOST_AUTO_TEST_CASE(prometheus_text_has_every_counter) {
    sluice::pool_metrics reading = sluice::thread_pool(1, "p");
    reading.stats = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
    const std::string text = sluice::prometheus_text(reading);
    int value = 0;
    for (const std::string name :
         {"threads", "largest_threads", "tasks_active", "tasks_queued", "tasks_submitted_total",
          "tasks_completed_total", "tasks_failed_total", "tasks_rejected_total", "tasks_caller_ran_total",
          "tasks_evicted_total", "tasks_expired_total", "tasks_cancelled_total", "tasks_drained_total",
          "continuations_total", "tasks_timed_out_total", "continuations_queued"}) {
        std::ostringstream lines;
        lines << "sluice_" << name << (name.ends_with("_total") ? " counter" : " gauge") << "\nsluice_" << name
              << "{pool=\"p\"} " << ++value << '\n';
        check_has(text, lines.str());
    }
}

BOOST_AUTO_TEST_CASE(prometheus_text_has_the_lag_of_every_loop) {
    sluice::thread_pool pool(1, "web");
    sluice::loop_monitor monitor({.every = 1h});
    sluice::loop_monitor other({.every = 1h});
    BOOST_CHECK_EQUAL(sluice::prometheus_text(monitor), "");
    monitor.watch("web", pool);
    other.watch("a\"b\\c\nd", pool);
    await([&] { return monitor.lag("web").samples() + other.lag("a\"b\\c\nd").samples() == 2; });
    const std::string text = sluice::prometheus_text(monitor, pool, other);
    check_has(text, "sluice_threads{pool=\"web\"} 1\n");
    check_has(text, "# TYPE sluice_loop_lag_seconds histogram\nsluice_loop_lag_seconds_bucket{loop=\"web\",le=");
    check_has(text, "sluice_loop_lag_seconds_count{loop=\"web\"} 1\nsluice_loop_lag_seconds_bucket{loop=\"a");
    check_has(text, "sluice_loop_lag_seconds_count{loop=\"a\\\"b\\\\c\\nd\"} 1\n");
    CHECK_INVALID(sluice::prometheus_text(monitor, monitor), "the loop name \"web\" is used twice");
}

BOOST_AUTO_TEST_CASE(names_that_differ_only_in_stray_bytes_get_different_labels) {
    asio::io_context io;
    sluice::loop_monitor monitor;
    monitor.watch("\xfe", io);
    monitor.watch("\xff", io);
    const std::string text = sluice::prometheus_text(monitor);
    check_has(text, "_count{loop=\"\uFFFD\"} 0\n");
    check_has(text, "_count{loop=\"\uFFFD\uFFFD\"} 0\n");
}

BOOST_AUTO_TEST_SUITE_END()
