// A task that runs the one it waits for stays a task that waits.

#include "support/support.hpp"

#include <sluice/scheduled_executor_service.hpp>
#include <sluice/submit.hpp>
#include <sluice/task_group.hpp>

using namespace test;
using sluice::executor_service;

BOOST_AUTO_TEST_SUITE(nested_waits)

// ThreadSanitizer keeps about a megabyte of its own data in each stack.
constexpr std::size_t small_stack = 3 << 20;

using spawner = std::function<sluice::future<int>(std::function<int()>)>;

// Calls `check` with a way to submit to each kind of pool.
void on_each_pool(std::size_t threads, const std::function<void(const spawner&)>& check,
                  const std::vector<sluice::order>& orders = {sluice::order::fifo, sluice::order::any}) {
    BOOST_TEST_CONTEXT("service") {
        executor_service s({.core_threads = threads, .stack_size = small_stack});
        check([&](std::function<int()> f) { return s.submit(std::move(f)); });
    }
    for (const sluice::order order : orders) {
        BOOST_TEST_INFO_SCOPE("thread_pool, order " << static_cast<int>(order));
        sluice::thread_pool pool({.threads = threads, .order = order, .stack_size = small_stack});
        check([&](std::function<int()> f) { return sluice::submit(pool, std::move(f)); });
    }
}

BOOST_AUTO_TEST_CASE(a_stop_reaches_the_child_whose_outcome_stands) {
    on_each_pool(1, [](const spawner& submit) {
        const blocker hold;
        sluice::future<int> child;
        error_code heard;
        const auto parent = submit([&] {
            child = submit([&] { return hold.task()(), 7; });
            heard = thrown_by([&] { child.get(); });
            return 0;
        });
        hold.await_started();
        parent.cancel_and_wait();
        BOOST_TEST(hold.stopped() == 1);
        BOOST_TEST(heard == errc::cancelled);
        BOOST_TEST(child.get() == 7);
    });
}

BOOST_AUTO_TEST_CASE(a_stop_passes_down_every_level) {
    on_each_pool(1, [](const spawner& submit) {
        const blocker hold;
        const std::function<int(int)> descend = [&](int depth) {
            return depth == 0 ? (hold.task()(), 0) : submit([&, depth] { return descend(depth - 1); }).get();
        };
        const auto top = submit([&] { return descend(5); });
        hold.await_started();
        top.cancel_and_wait();
        BOOST_TEST(hold.stopped() == 1);
    });
}

BOOST_AUTO_TEST_CASE(a_stop_passes_down_a_deep_chain_with_little_stack) {
    executor_service deep({.core_threads = 1, .stack_size = 64 << 20});
    executor_service shallow({.core_threads = 1, .stack_size = 256 << 10});
    const blocker hold;
    const std::function<void(int)> descend = [&](int depth) {
        depth == 0 ? hold.task()() : deep.submit([&, depth] { descend(depth - 1); }).get();
    };
    const auto top = deep.submit([&] { descend(2000); });
    hold.await_started();
    shallow.submit([&] { top.cancel_and_wait(); }).get();
    BOOST_TEST(hold.stopped() == 1);
}

BOOST_AUTO_TEST_CASE(a_stop_reaches_a_child_that_asks_for_its_token_only_afterwards) {
    on_each_pool(1, [](const spawner& submit) {
        const blocker hold;
        bool is_stopped = false;
        const auto parent = submit([&] {
            return submit([&] { return hold.task(true)(), is_stopped = !sluice::this_task::sleep_for(0s); }).get();
        });
        hold.await_started();
        parent.cancel();
        hold.release();
        parent.cancel_and_wait();
        BOOST_TEST(is_stopped);
    });
}

BOOST_AUTO_TEST_CASE(a_stop_from_any_source_is_passed_on) {
    executor_service s({.core_threads = 1});
    const blocker hold;
    const std::function<void()> parent = [&] { s.submit(hold.task()).get(); };
    CHECK_ERRC(s.submit({.timeout = 20ms}, parent).get(), errc::timed_out);
    s.wait_idle();
    const int before = hold.started();
    BOOST_TEST(hold.stopped() == before);

    sluice::task_group group(s);
    group.run(parent);
    hold.await_started(before + 1);
    group.cancel();
    s.wait_idle();
    BOOST_TEST(hold.stopped() == before + 1);

    s.submit(parent);
    hold.await_started(before + 2);
    s.shutdown_now();
    s.await_termination();
    BOOST_TEST(hold.stopped() == before + 2);
}

BOOST_AUTO_TEST_CASE(a_stop_reaches_a_scheduled_child) {
    sluice::scheduled_executor_service s({.core_threads = 1});
    const blocker hold;
    const auto parent = s.submit([&] { s.schedule(1ms, hold.task()).get(); });
    hold.await_started();
    parent.cancel_and_wait();
    BOOST_TEST(hold.stopped() == 1);
}

BOOST_AUTO_TEST_CASE(a_child_whose_future_is_shared_is_left_alone) {
    on_each_pool(1, [](const spawner& submit) {
        const blocker hold;
        sluice::shared_future<int> child;
        error_code heard;
        const auto parent = submit([&] {
            child = submit([&] { return hold.task()(), sluice::this_task::sleep_for(0s); }).share();
            heard = thrown_by([&] { child.get(); });
            return 0;
        });
        hold.await_started();
        parent.cancel();
        hold.release();
        parent.cancel_and_wait();
        BOOST_TEST(child.get() == 1);
        BOOST_TEST(heard == errc::cancelled);
    });
}

BOOST_AUTO_TEST_CASE(a_stop_does_not_pass_from_the_child_to_its_parent) {
    on_each_pool(1, [](const spawner& submit) {
        const blocker hold;
        sluice::future<int> child;
        const auto parent = submit([&] {
            child = submit([&] { return hold.task()(), 0; });
            child.wait();
            return sluice::this_task::sleep_for(0s);
        });
        hold.await_started();
        child.cancel();
        BOOST_TEST(parent.get() == 1);
    });
}

// In the order of submission none of them would nest, but the wait for the last one goes through them backwards.
BOOST_AUTO_TEST_CASE(a_long_chain_of_waits_blocks_before_the_stack_runs_out) {
    const auto check = [](const spawner& submit) {
        constexpr int links = 20'000;
        const blocker first;
        const auto parent = submit([&] {
            auto last = submit([&] { return first.task()(), 0; }).share();
            first.await_started();
            for (int i = 0; i < links; ++i)
                last = submit([last] { return last.get() + 1; }).share();
            first.release();
            return last.get();
        });
        BOOST_TEST(parent.get() == links);
    };
    on_each_pool(2, check, {sluice::order::fifo});
}

// Waits for a child that does the same, until some wait throws deadlock_error.
int recurse(const spawner& submit, const std::shared_ptr<std::atomic<bool>>& has_thrown) {
    if (!*has_thrown) {
        const auto child = submit([&submit, has_thrown] { return recurse(submit, has_thrown); });
        if (thrown_by([&] { child.wait(); }) == errc::would_deadlock)
            *has_thrown = true;
    }
    return *has_thrown;
}

// With several workers, some wait for a child that another has taken, and only the last is out of stack.
BOOST_AUTO_TEST_CASE(endless_recursion_throws_once_no_worker_can_go_on) {
    for (const std::size_t threads : {1U, 3U}) {
        on_each_pool(threads, [](const spawner& submit) {
            BOOST_TEST(submit([&] { return recurse(submit, std::make_shared<std::atomic<bool>>()); }).get() == 1);
        });
    }
}

// musl's threads have 128 KiB by default, and it reports as little for the main one.
BOOST_AUTO_TEST_CASE(by_default_waits_may_nest_through_400_kib_of_stack) {
    for (const std::size_t threads : {1U, 0U}) {
        sluice::thread_pool pool(threads);
        std::uintptr_t top = 0;
        const std::function<int()> descend = [&] {
            const std::uintptr_t here = sluice::detail::stack_position();
            top = std::max(top, here);
            return top - here > 400 << 10 ? 1 : sluice::submit(pool, descend).get();
        };
        const auto result = sluice::submit(pool, [&] {
            const auto stop = on_destruction([&] { pool.stop(); });
            return descend();
        });
        if (threads == 0)
            pool.attach();
        BOOST_TEST(result.get() == 1);
    }
}

BOOST_AUTO_TEST_CASE(a_service_grows_rather_than_run_out_of_stack) {
    executor_service s({.core_threads = 1, .max_threads = 64, .stack_size = small_stack});
    const std::function<int()> descend = [&] { return s.stats().largest_threads > 1 ? 1 : s.submit(descend).get(); };
    BOOST_TEST(s.submit(descend).get() == 1);
}

BOOST_AUTO_TEST_CASE(the_entry_left_in_the_queue_keeps_nothing_alive) {
    on_each_pool(1, [](const spawner& submit) {
        const auto capture = std::make_shared<int>();
        int caught = 0; // Boost.Test's macros are for one thread at a time
        const auto most_owners = submit([&] {
            long most = 0;
            for (int i = 0; i < 100; ++i) {
                submit([capture] { return 0; }).get();
                const auto thrower = submit([capture]() -> int { throw std::shared_ptr(capture); });
                try {
                    thrower.get();
                } catch (const std::shared_ptr<int>&) {
                    ++caught;
                }
                most = std::max(most, capture.use_count());
            }
            return static_cast<int>(most);
        });
        BOOST_TEST(most_owners.get() == 2); // the exception of the future that still exists
        BOOST_TEST(caught == 100);
    });
}

BOOST_AUTO_TEST_CASE(results_go_with_their_futures) {
    const auto result = std::make_shared<int>();
    const auto owners_after_many_waits = [&](auto& pool) {
        const auto parent = sluice::submit(pool, [&] {
            for (int i = 0; i < 100; ++i)
                sluice::submit(pool, [&] { return std::shared_ptr(result); }).wait();
            return result.use_count();
        });
        return parent.get();
    };
    sluice::thread_pool pool(1);
    BOOST_TEST(owners_after_many_waits(pool) == 1);
    for (const sluice::queue& q : bounded_queues(1)) {
        executor_service s({.core_threads = 1, .queue = q});
        BOOST_TEST(owners_after_many_waits(s) == 1);
    }
}

// Far enough in, a wait no longer walks through all the tasks that it is inside.
BOOST_AUTO_TEST_CASE(a_wait_for_any_of_the_tasks_around_a_deep_one_is_refused) {
    executor_service s({.core_threads = 1});
    std::vector<sluice::shared_future<void>> around;
    std::size_t refusals = 0;
    std::function<void()> descend = [&] {
        if (around.size() < 300) {
            around.push_back(s.submit(descend).share());
            sluice::shared_future(around.back()).wait();
            around.pop_back();
        }
        if (around.size() % 100 == 0) {
            for (const sluice::shared_future<void>& outer : around)
                refusals += thrown_by([&] { outer.wait(); }) == errc::would_deadlock;
        }
    };
    s.submit(descend).get();
    BOOST_TEST(refusals == 300U + 200U + 100U);
}

BOOST_AUTO_TEST_SUITE_END()
