// The kinds of queue, and the rejection handlers.

#include "support/support.hpp"

#include <sluice/carry.hpp>

#include <array>
#include <climits>
#include <list>
#include <random>

using namespace test;
using sluice::executor_service;
using sluice::queue;
namespace reject = sluice::reject;

BOOST_AUTO_TEST_SUITE(queues)

// Random submits, cancels and evictions against a list, with enough cancels for many sweeps.
BOOST_AUTO_TEST_CASE(order_and_bound_match_a_model) {
    constexpr std::size_t capacity = 700;
    const auto kinds = bounded_queues(capacity);
    for (std::size_t kind = 0; kind < 3; ++kind) {
        std::mt19937 random(1);
        std::vector<int> ran;
        std::list<std::pair<int, sluice::future<void>>> model;
        executor_service s({.core_threads = 1, .queue = kinds[kind], .timings = true});
        const blocker hold;
        hold.occupy(s);
        for (int id = 0; id < 20'000; ++id) {
            const auto roll = random() % 100;
            if (roll < (id % 8000 < 5000 ? 65U : 40U)) {
                auto f = s.try_submit([&ran, id] { ran.push_back(id); });
                BOOST_REQUIRE_EQUAL(f.is_done(), model.size() == capacity);
                if (!f.is_done())
                    model.emplace_back(id, std::move(f));
            } else if (roll < 98 && !model.empty()) {
                const auto victim = std::prev(model.end(), static_cast<int>(1 + random() % model.size()));
                BOOST_REQUIRE(victim->second.cancel());
                model.erase(victim);
            } else if (s.evict_oldest()) {
                BOOST_REQUIRE(model.front().second.error() == errc::evicted);
                model.pop_front();
                BOOST_REQUIRE_EQUAL(s.timings()->oldest_queued > 0s, !model.empty());
            }
        }
        BOOST_TEST(s.stats().queued == model.size());
        BOOST_CHECK(adds_up(s.stats()));
        hold.release();
        s.wait_idle();
        BOOST_CHECK(std::equal(ran.begin(), ran.end(), model.begin(), model.end(),
                               [](int id, const auto& entry) { return id == entry.first; }));
    }
}

BOOST_AUTO_TEST_CASE(scattered_cancels_in_a_long_queue_leave_the_rest_in_order) {
    constexpr std::size_t length = 40'000;
    for (const queue& q : {queue::unbounded(), queue::lockfree(length), queue::priority(length)}) {
        std::vector<std::size_t> ran, expected;
        std::vector<sluice::future<void>> futures;
        const auto capture = std::make_shared<int>();
        executor_service s({.core_threads = 1, .queue = q});
        const blocker hold;
        hold.occupy(s);
        const auto submit = [&] {
            futures.push_back(s.submit([&ran, capture, id = futures.size()] { ran.push_back(id); }));
        };
        while (futures.size() < length)
            submit();
        std::mt19937 random(1);
        for (std::size_t i = 0; i < 3 * length; ++i) {
            // Room that a cancel makes can be used at once.
            if (futures[random() % futures.size()].cancel() && i % 4 == 0)
                submit();
        }
        for (std::size_t id = 0; id < futures.size(); ++id) {
            if (!futures[id].is_done())
                expected.push_back(id);
        }
        BOOST_TEST(s.stats().queued == expected.size());
        BOOST_TEST(static_cast<std::size_t>(capture.use_count()) == 1 + expected.size());
        hold.release();
        s.wait_idle();
        BOOST_CHECK_EQUAL_COLLECTIONS(ran.begin(), ran.end(), expected.begin(), expected.end());
    }
}

BOOST_AUTO_TEST_CASE(fifo_holds_while_another_thread_cancels) {
    for (const queue& q : {queue::unbounded(), queue::lockfree(1'000'000)}) {
        std::vector<int> ran;
        executor_service s({.core_threads = 1, .queue = q});
        race(
            [&] {
                for (int i = 0; i < 20'000; ++i)
                    s.execute([&ran, i] { ran.push_back(i); });
            },
            [&] {
                for (int i = 0; i < 40'000; ++i)
                    s.submit(nothing).cancel();
            });
        s.wait_idle();
        BOOST_TEST(ran.size() == 20'000);
        BOOST_CHECK(std::is_sorted(ran.begin(), ran.end()));
        BOOST_CHECK(adds_up(s.stats()));
    }
}

BOOST_AUTO_TEST_CASE(cancel_gives_back_capacity_and_captures_at_once) {
    for (const queue& q : bounded_queues(1)) {
        executor_service s({.core_threads = 1, .queue = q});
        const blocker hold;
        hold.occupy(s);
        const probe p;
        for (int i = 0; i < 3; ++i) {
            auto f = s.submit(p.task());
            CHECK_ERRC(s.execute(nothing), errc::queue_full);
            BOOST_CHECK(f.cancel());
            BOOST_CHECK(p.released());
            BOOST_TEST(s.stats().queued == 0);
        }
        s.shutdown();
        hold.release();
        BOOST_CHECK(s.await_termination());
        BOOST_TEST(p.runs() == 0);
        BOOST_TEST(s.stats().cancelled == 3);
        BOOST_TEST(s.stats().completed == 1);
    }
}

BOOST_AUTO_TEST_CASE(priorities_order_and_evict) {
    journal<int> ran;
    executor_service s({.core_threads = 1, .queue = queue::priority(5), .on_reject = reject::discard_oldest});
    const blocker hold;
    hold.occupy(s);
    int id = 0;
    for (const int priority : {0, -3, 7, -3, 7, 0}) // the last evicts the first of the two lowest
        s.submit({.priority = priority}, ran.adding(id++));
    hold.release();
    s.wait_idle();
    CHECK_ITEMS(ran.items(), 2, 4, 0, 5, 3);

    executor_service plain;
    CHECK_INVALID(plain.submit({.priority = 1}, nothing), "priority");
    BOOST_CHECK_EQUAL(plain.stats().submitted, 0U);
}

BOOST_AUTO_TEST_CASE(a_custom_queue_decides_order_and_room) {
    struct picky : newest_first {
        bool try_push(sluice::queued_task t) { return t.label() == "bad" ? throw boom() : newest_first::try_push(t); }
    };
    static_assert(sluice::custom_queue<picky> && !sluice::custom_queue<std::vector<int>>);
    journal<int> ran;
    executor_service s({.core_threads = 1, .queue = queue::custom(picky{{3}}), .on_reject = reject::discard_oldest});
    const blocker hold;
    hold.occupy(s);
    BOOST_CHECK_THROW(s.submit({.label = "bad"}, nothing), boom);
    CHECK_INVALID(s.submit({.priority = 1}, nothing), "priority");
    for (int i = 0; i < 4; ++i)
        s.execute(ran.adding(i));
    hold.release();
    s.wait_idle();
    CHECK_ITEMS(ran.items(), 3, 2, 1);
    BOOST_CHECK(adds_up(s.stats()));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(rejection)

BOOST_AUTO_TEST_CASE(a_refusal_names_the_pool_and_its_state) {
    executor_service s({.name = "db", .core_threads = 1, .queue = queue::handoff()});
    const blocker hold;
    hold.occupy(s);
    BOOST_CHECK_EXCEPTION(s.execute(nothing), sluice::rejected_error, mentions("\"db\" (running"));
    s.shutdown();
    BOOST_CHECK_EXCEPTION(s.try_submit(nothing).get(), sluice::rejected_error, mentions("\"db\" (shut down"));
}

BOOST_AUTO_TEST_CASE(discard_oldest_with_nothing_to_evict_drops_the_new_task) {
    executor_service s({.core_threads = 1, .queue = queue::handoff(), .on_reject = reject::discard_oldest});
    const blocker hold;
    hold.occupy(s);
    BOOST_TEST(s.submit(nothing).error() == errc::queue_full);
    BOOST_CHECK(!s.evict_oldest());
    BOOST_TEST(s.stats().submitted == 2);
    BOOST_TEST(s.stats().rejected == 1);
}

BOOST_AUTO_TEST_CASE(caller_runs_gives_a_bare_error_to_the_caller_and_no_stop_request) {
    executor_service s({.core_threads = 1, .queue = queue::handoff(), .on_reject = reject::caller_runs});
    const blocker hold;
    hold.occupy(s);
    BOOST_CHECK_THROW(s.execute(explode), boom);
    BOOST_CHECK_THROW(s.submit(explode).get(), boom);

    executor_service outer;
    const blocker until_cancelled;
    bool leaked = true;
    auto f = outer.submit([&] {
        until_cancelled.task()();
        s.execute([&](const std::stop_token& stop) { leaked = stop.stop_requested(); });
    });
    until_cancelled.await_started();
    f.cancel_and_wait();
    BOOST_CHECK(!leaked);
    BOOST_TEST(s.stats().caller_ran == 3);
    BOOST_TEST(s.stats().failed == 0);
}

BOOST_AUTO_TEST_CASE(a_users_handler_may_evict_and_retry) {
    std::vector<error_code> reasons;
    std::vector<sluice::task> kept;
    executor_service s({.core_threads = 1,
                        .queue = queue::bounded(1),
                        .on_reject = [&](sluice::task t, executor_service& self, error_code why) {
                            reasons.push_back(why);
                            if (auto old = self.is_shutdown() ? std::nullopt : self.evict_oldest()) {
                                kept.push_back(std::move(*old));
                                self.execute(std::move(t));
                            }
                        }});
    const blocker hold;
    hold.occupy(s);
    auto first = s.submit([] { return 1; });
    auto second = s.submit([] { return 2; });
    s.shutdown();
    BOOST_TEST(s.submit(nothing).error() == errc::shut_down);
    BOOST_CHECK(!first.is_done());
    kept.at(0)();
    hold.release();
    BOOST_TEST(first.get() == 1);
    BOOST_TEST(second.get() == 2);
    CHECK_ITEMS(reasons, errc::queue_full, errc::shut_down);
    BOOST_CHECK(s.await_termination());
    BOOST_CHECK(adds_up(s.stats()));
}

BOOST_AUTO_TEST_CASE(block_for_waits_for_room) {
    auto kinds = bounded_queues(2);
    kinds.push_back(queue::handoff());
    for (const queue& q : kinds) {
        const probe p;
        executor_service s({.core_threads = 2, .queue = q, .on_reject = reject::block_for(std::chrono::hours::max())});
        const auto flood = [&] {
            for (int i = 0; i < 500; ++i)
                s.execute(p.task());
        };
        race(flood, flood, flood);
        s.wait_idle();
        BOOST_TEST(p.runs() == 1500);
        BOOST_TEST(s.stats().submitted == 1500);
        BOOST_TEST(s.stats().rejected == 0);
    }
}

BOOST_AUTO_TEST_CASE(block_for_ends_at_its_deadline_a_stop_the_tasks_end_or_shutdown) {
    executor_service brief({.core_threads = 1, .queue = queue::handoff(), .on_reject = reject::block_for(2ms)});
    executor_service s({.core_threads = 1, .queue = queue::handoff(), .on_reject = reject::block_for(1h)});
    const blocker hold;
    hold.occupy(brief);
    hold.occupy(s);
    CHECK_ERRC(brief.execute(nothing), errc::queue_full);
    BOOST_CHECK(s.submit({.timeout = 1ms}, nothing).error() == errc::timed_out);

    executor_service producers;
    error_code stopped;
    event started;
    auto f = producers.submit([&] { started.set(), stopped = thrown_by([&] { s.execute(nothing); }); });
    started.wait();
    f.cancel_and_wait();
    BOOST_CHECK(stopped == errc::cancelled);

    auto blocked = producers.submit([&] { s.execute(nothing); });
    s.shutdown();
    CHECK_ERRC(blocked.get(), errc::shut_down);
    const sluice::statistics stats = s.stats();
    BOOST_TEST(stats.expired == 1);
    BOOST_TEST(stats.cancelled == 1);
    BOOST_TEST(stats.rejected == 1);
    BOOST_CHECK(adds_up(stats));
}

// The first eight that are seen get a FIFO each, and the rest share a tree.
BOOST_AUTO_TEST_CASE(many_priorities_run_highest_first) {
    journal<int> ran;
    executor_service s({.core_threads = 1, .queue = queue::priority(12)});
    const blocker hold;
    hold.occupy(s);
    for (const int priority : {2, 4, 6, 8, 10, 1, 3, 5, 11, 7, 0, 9})
        s.execute({.priority = priority}, ran.adding(priority));
    s.evict_oldest();
    hold.release();
    s.wait_idle();
    CHECK_ITEMS(ran.items(), 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1);
}

// Such a task has no job. Its priority travels beside its callable, whatever the size of that.
BOOST_AUTO_TEST_CASE(a_task_with_only_a_priority_keeps_it_wherever_it_goes) {
    const auto context = sluice::carry([] { return 0; }, [](int) {});
    for (const int variant : {0, 1, 2}) {
        journal<int> ran;
        executor_service first({.core_threads = 1, .queue = queue::priority(9), .timings = true});
        executor_service second({.core_threads = 1,
                                 .queue = queue::priority(9),
                                 .timings = variant == 1,
                                 .context = variant == 2 ? context : sluice::options().context});
        const blocker hold;
        hold.occupy(first);
        hold.occupy(second);
        const auto adding = [&ran](auto words) { return [&ran, words] { ran.add(static_cast<int>(words.back())); }; };
        first.execute({.priority = INT_MIN}, adding(std::array<long, 1>{5}));
        first.execute({.priority = -1}, adding(std::array<long, 2>{0, 4}));
        first.execute({.priority = 0}, adding(std::array<long, 3>{0, 0, 3}));
        first.execute({.priority = 1}, adding(std::array<long, 4>{0, 0, 0, 2}));
        first.execute({.priority = INT_MAX}, adding(std::vector<long>{1}));
        while (std::optional<sluice::task> lowest = first.evict_oldest())
            second.execute(std::move(*lowest));
        hold.release();
        second.wait_idle();
        CHECK_ITEMS(ran.items(), 1, 2, 3, 4, 5);
    }
    CHECK_INVALID(executor_service().execute({.priority = 1}, nothing), "priority");
}

// Most pushes are let through on what an earlier one found.
BOOST_AUTO_TEST_CASE(a_lower_bound_or_a_shutdown_holds_from_the_next_task) {
    for (const std::size_t queued : {3U, 300U, 340U, 1000U}) {
        executor_service s({.core_threads = 1, .queue = queue::bounded(5000)});
        const blocker hold;
        hold.occupy(s);
        for (std::size_t i = 0; i < queued; ++i)
            s.execute(nothing);
        s.set_queue_capacity(queued + 2);
        s.execute(nothing);
        s.execute(nothing);
        CHECK_ERRC(s.execute(nothing), errc::queue_full);
        s.set_queue_capacity(5000);
        s.execute(nothing);
        s.shutdown();
        CHECK_ERRC(s.execute(nothing), errc::shut_down);
        BOOST_TEST(s.stats().queued == queued + 3);
    }
}

BOOST_AUTO_TEST_SUITE_END()
